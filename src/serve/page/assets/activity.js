// Each call with its result, and all else that happened. Only a page of rows is in the document at a time.

import { pictureUrl } from "page/api.js";
import { diffLines } from "page/changes.js";
import { button, dot, duration, fill, h, show, sync } from "page/dom.js";

/** @import { Row } from "page/model.js" */
/** @import { Panel, Scene } from "page/run.js" */

const PAGE = 150;

/** @param {Scene} scene @returns {Panel & {reveal: (row: Row) => void}} */
export function activity(scene) {
  /** Where the page of rows ends. Unset, it follows the newest. @type {number | undefined} */
  let end;
  let total = 0;
  const opened = new Set();
  /** @param {number | undefined} to */
  const turn = (to) => {
    end = to;
    draw();
    scroller.scrollTop = to === undefined ? scroller.scrollHeight : 0;
  };
  const search = h("input", { type: "search", placeholder: "Search", "aria-label": "Search the activity" });
  search.addEventListener("input", () => turn(undefined));
  const earlier = button("Earlier", () => turn(Math.max(PAGE, (end ?? total) - PAGE)));
  const later = button("Later", () => turn(Math.min(total, (end ?? total) + PAGE)));
  const latest = button("Latest", () => turn(undefined));
  const [only, count, rows, streams] = [h("span"), h("small"), h("div"), h("div")];
  const scroller = h("div", { class: "rows" }, rows, streams);
  const element = h("div", {}, h("div", { class: "tools" }, search, only, count, earlier, later, latest), scroller);
  const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

  function draw() {
    const wanted = search.value.toLowerCase();
    const fits = (/** @type {Row} */ row) =>
      (!scene.only || row.agent === scene.only) &&
      (!wanted || `${row.verb} ${row.title} ${row.text}`.toLowerCase().includes(wanted));
    const all = scene.run.rows.filter(fits);
    // Rows do not move away under a reader who has scrolled up.
    if (end === undefined && !isAtEnd() && total >= PAGE) end = total;
    const follows = end === undefined && isAtEnd() && !rows.querySelector("[open]:focus-within");
    total = all.length;
    const last = Math.min(end ?? total, total);
    const first = Math.max(0, last - PAGE);
    sync(rows, all.slice(first, last), (row) => [row.index, row.state, row.agent.name], line);
    const live = Object.entries(last < total ? {} : scene.state.live);
    sync(
      streams,
      live.filter(([agent]) => !scene.only || scene.only.id === agent),
      (stream) => stream,
      ([agent, text]) => h("div", { class: "stream" }, h("b", {}, scene.run.agent(agent).name), h("pre", {}, text)),
    );
    const agent = scene.only;
    show(only, [agent?.id], () => (agent ? button(`Only ${agent.name} ×`, () => scene.narrow(agent)) : h("span")));
    fill(count, [total > PAGE ? `${first + 1}–${last} of ${total}` : ""]);
    [earlier.hidden, later.hidden, latest.hidden] = [first === 0, last === total, end === undefined || total <= PAGE];
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  }

  /** @param {Row} row */
  function line(row) {
    const summary = h(
      "summary",
      {},
      dot(row.state),
      h("span", { class: "who" }, row.agent.name),
      h("b", {}, row.verb),
      h("span", { class: "what" }, row.title),
      h("small", {}, row.took === undefined ? "" : duration(row.took)),
    );
    const details = h("details", { id: `row-${row.index}`, class: `row ${row.state}` }, summary);
    const toggle = () => {
      if (details.open) opened.add(row);
      else opened.delete(row);
      if (details.open && !summary.nextSibling) details.append(body(scene, row));
    };
    details.open = opened.has(row);
    details.addEventListener("toggle", () => {
      toggle();
      if (details.matches("[open]:focus-within")) details.scrollIntoView({ block: "nearest" });
    });
    toggle();
    return details;
  }

  /** @param {Row} row */
  function reveal(row) {
    search.value = "";
    turn(Math.max(PAGE, row.index + PAGE / 2));
    const details = document.getElementById(`row-${row.index}`);
    details?.setAttribute("open", "");
    details?.scrollIntoView({ block: "center" });
  }
  return { element, draw, reveal };
}

/** @param {Scene} scene @param {Row} row */
function body(scene, row) {
  const notes = [`at ${duration(row.time)}`, row.allowedBy && `allowed by ${row.allowedBy}`];
  return h(
    "div",
    { class: "body" },
    row.arguments && given(row.verb, row.arguments),
    row.text && h("pre", { class: "result" }, row.text.trim()),
    ...(row.pictures ?? []).map((picture) => h("img", { src: pictureUrl(scene.id, picture), alt: "Its picture" })),
    h("small", {}, notes.filter(Boolean).join(" · ")),
  );
}

/** @param {string} tool @param {import("page/model.js").Arguments} values */
function given(tool, values) {
  const marked = (/** @type {string} */ sign, /** @type {unknown} */ text) =>
    typeof text === "string" ? text.split("\n").map((line) => sign + line) : [];
  if (tool === "edit") return diffLines([...marked("-", values.old), ...marked("+", values.new)]);
  if (tool === "write") return diffLines(marked("+", values.content));
  if (typeof values.command === "string") return h("pre", {}, `$ ${values.command}`);
  const plain = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const lines = Object.entries(values).flatMap(([name, value]) =>
    Array.isArray(value) ? [`${name}:`, ...value.map((item) => `  ${plain(item)}`)] : `${name}: ${plain(value)}`,
  );
  return lines.length > 0 && h("pre", {}, lines.join("\n"));
}

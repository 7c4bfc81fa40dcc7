// The run's changes as a coloured diff, and its checks.

import { patchOf } from "page/api.js";
import { button, dot, fill, h, sync } from "page/dom.js";
import { TOP } from "page/model.js";

/** @import { Panel, Scene } from "page/run.js" */
/** @typedef {{name: string, note: string, lines: string[], added: number, removed: number}} File */

const LINES_AT_ONCE = 1000;
const OPEN_FILES = 20;
/** A patch costs a snapshot of the tree, so a busy run is asked for one no more often than this. */
const REST_MS = 1500;

/** Git puts a name with unusual bytes in quotes, and those bytes in octal. @param {string} name */
function unquote(name) {
  if (!name.startsWith('"')) return name;
  const byte = (/** @type {string} */ _, /** @type {string} */ octal, /** @type {string} */ other) =>
    String.fromCharCode(octal ? Number.parseInt(octal, 8) : ({ t: 9, n: 10 }[other] ?? other.charCodeAt(0)));
  const raw = String.fromCharCode(...new TextEncoder().encode(name.slice(1, -1)));
  return new TextDecoder().decode(Uint8Array.from(raw.replace(/\\(?:(\d{3})|(.))/g, byte), (c) => c.charCodeAt(0)));
}

/** @param {string} patch @returns {File[]} */
function parse(patch) {
  return patch
    .split(/(?<=^|\n)diff --git /)
    .slice(1)
    .map((part) => {
      const all = part.replace(/\n$/, "").split(/\r?\n/);
      const start = all.findIndex((line) => line.startsWith("@@"));
      const [head, lines] = start < 0 ? [all, []] : [all.slice(0, start), all.slice(start)];
      const field = (/** @type {string} */ name) => head.find((line) => line.startsWith(name))?.slice(name.length);
      // Unless it was renamed, the first line holds the same name twice.
      const both = head[0] ?? "";
      const [from, to] = [field("rename from "), field("rename to ")];
      const notes = [
        field("new file") && "new",
        field("deleted file") && "deleted",
        field("new mode") && "mode changed",
        field("GIT binary") && "binary",
        from && `was ${unquote(from)}`,
      ];
      return {
        name: to ? unquote(to) : unquote(both.slice((both.length + 1) / 2)).slice("b/".length),
        note: notes.filter(Boolean).join(", "),
        lines,
        added: lines.filter((line) => line.startsWith("+")).length,
        removed: lines.filter((line) => line.startsWith("-")).length,
      };
    });
}

/** Lines that start with a sign, numbered once a hunk's header has said from where. @param {string[]} lines */
export function diffLines(lines) {
  const element = h("div", { class: "diff" });
  let [shown, number] = [0, Number.NaN];
  const more = button("Show more", () => extend());
  const extend = () => {
    more.remove();
    for (const line of lines.slice(shown, shown + LINES_AT_ONCE)) {
      const kind = { "+": "added", "-": "removed", " ": "same" }[line.charAt(0)] ?? "hunk";
      if (line.startsWith("@@")) number = Number(/\+(\d+)/.exec(line)?.[1]);
      const at = (kind === "added" || kind === "same") && number++;
      element.append(h("div", { class: kind, "data-line": at || "" }, line));
    }
    shown += LINES_AT_ONCE;
    if (shown < lines.length) element.append(more);
  };
  extend();
  return element;
}

/** @param {File} file @param {boolean} open */
function section(file, open) {
  const counts = [h("ins", {}, `+${file.added}`), h("del", {}, `−${file.removed}`)];
  const summary = h("summary", {}, h("b", {}, file.name), h("small", {}, file.note), ...counts);
  const details = h("details", { class: "file", open }, summary);
  details.addEventListener("toggle", () => summary.nextSibling ?? details.append(diffLines(file.lines)));
  return details;
}

/** @param {Scene} scene @returns {Panel} */
export function changes(scene) {
  const [message, files] = [h("p", { class: "empty" }, "Reading the changes…"), h("div")];
  let [asked, busy] = [-1, false];
  const draw = async () => {
    if (busy || asked === scene.run.edits) return;
    [asked, busy] = [scene.run.edits, true];
    try {
      const all = parse(await patchOf(scene.id));
      fill(message, [all.length ? "" : "No file has changed."]);
      sync(
        files,
        all,
        (file) => [file.name + file.note, file.lines],
        (file, old) => section(file, old?.hasAttribute("open") ?? all.indexOf(file) < OPEN_FILES),
      );
    } catch (why) {
      fill(message, [/** @type {Error} */ (why).message]);
    }
    setTimeout(() => {
      busy = false;
      scene.redraw();
    }, REST_MS);
  };
  return { element: h("div", { class: "rows" }, message, files), draw };
}

/** @param {Scene} scene @returns {Panel} */
export function checks(scene) {
  const [message, list] = [h("p", { class: "empty" }), h("div")];
  const draw = () => {
    const { run } = scene;
    const due = run.order.checks.filter((command) => !run.checks.has(`${TOP} ${command}`));
    const none = !due.length && !run.checks.size;
    fill(message, [none ? "This run has no check." : due.length > 0 && `Not run yet: ${due.join(", ")}`]);
    sync(
      list,
      [...run.checks],
      ([key, check]) => [key, check.exit_code, check.output],
      ([, { agent, command, exit_code, output }]) => {
        const whose = agent.id === TOP ? "the run's" : `of ${agent.name}`;
        const verdict = [dot(exit_code ? "failure" : "success"), h("b", {}, command)];
        const summary = h("summary", {}, ...verdict, h("small", {}, `${whose} · exit ${exit_code}`));
        return h("details", { class: "file", open: true }, summary, output && h("pre", {}, output.trim()));
      },
    );
  };
  return { element: h("div", { class: "rows" }, list, message), draw };
}

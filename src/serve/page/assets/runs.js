// The list of runs, and the form that starts one.

import { form, request } from "page/api.js";
import { button, date, dot, firstLine, h, sync, words } from "page/dom.js";

/** @typedef {{run: string, status: string, folder: string, task: string, started_at: number, asking: boolean}} Listed */

const MORE = 200;
const MODES = {
  "read-only": "Only read",
  ask: "Ask before every action",
  auto: "Ask only before risky actions",
  full: "Never ask",
};

/** Gives the function that draws the list in `element`. @param {HTMLElement} element */
export function runList(element) {
  let most = MORE;
  const [links, more] = [h("div"), button("Older runs", () => (most += MORE), { hidden: true })];
  element.append(links, more);
  return (/** @type {Listed[]} */ runs, /** @type {string} */ current) => {
    more.hidden = runs.length <= most;
    sync(
      links,
      runs.slice(0, most),
      (run) => [run.run, run.status, run.asking, run.run === current],
      (run) => {
        const state = run.asking ? "asking" : run.status;
        return h(
          "a",
          { href: `#${run.run}`, "aria-current": run.run === current && "page" },
          dot(state),
          h("b", {}, firstLine(run.task) || run.run),
          h("small", {}, `${words(state)} · ${run.folder.split(/[\\/]/).at(-1)} · ${date(run.started_at)}`),
        );
      },
    );
  };
}

/** @param {(run: string) => void} started */
export async function newTask(started) {
  /** @type {{folder: string, roles: string[], permissions: string, permissions_fixed: boolean}} */
  const offer = await (await request("server")).json();
  const task = h("textarea", { rows: 6, required: true, placeholder: "Make the date tests pass" });
  const check = h("input", { placeholder: "pytest", spellcheck: "false" });
  const agent = h("select", {}, ...offer.roles.map((role) => h("option", { selected: role === "planner" }, role)));
  const modes = Object.entries(MODES).map(([value, name]) => h("option", { value }, name));
  const permissions = h("select", { disabled: offer.permissions_fixed }, ...modes);
  permissions.value = offer.permissions;
  const send = async () => {
    const checks = check.value.trim() ? [check.value] : [];
    const order = { task: task.value, agent: agent.value, checks, permissions: permissions.value };
    started((await (await request("runs", order)).json()).run);
  };
  const field = (/** @type {string} */ name, /** @type {HTMLElement} */ control) =>
    h("label", {}, h("span", {}, name), control);
  return h(
    "article",
    { class: "new" },
    h("h1", {}, "What should the crew do?"),
    h("p", { class: "facts" }, `In ${offer.folder}`),
    form(
      "card",
      send,
      field("Task", task),
      field("A command that must pass at the end (optional)", check),
      h("div", { class: "tools" }, field("Given to", agent), field("Permissions", permissions)),
      h("button", { class: "primary" }, "Start"),
    ),
  );
}

// A run's heading: its task, how it stands, what it has used, and the button that stops it.

import { post, saved } from "page/api.js";
import { dot, h, show } from "page/dom.js";
import { compact, count, date, dollars, duration, firstLine, words } from "page/format.js";
import { form } from "page/forms.js";

/** @import { Panel, Scene } from "page/run.js" */

/** @param {Scene} scene @returns {Panel} */
export function heading(scene) {
  const title = h("div");
  const facts = h("div");
  const figures = h("div");
  const stop = h("div");
  const draw = () => {
    const { order, startedAt } = scene.run;
    show(title, [order.task, startedAt], () => titleOf(scene));
    const mode = order.mode ?? order.overrides?.permissions;
    const failed = [...scene.subtasks.values()].filter((state) => state === "failed").length;
    show(facts, [scene.status(), verdict(scene), failed, mode, startedAt], () =>
      h(
        "p",
        { class: "facts" },
        h("span", { class: `pill ${scene.status()}`, role: "status" }, dot(scene.status()), verdict(scene)),
        failed > 0 && h("span", { class: "flag failed" }, `${count(failed, "subtask")} failed`),
        mode && h("span", { class: "flag", title: "What it may do without asking" }, `permissions: ${mode}`),
        [scene.run.folder, startedAt && date(startedAt), scene.id].filter(Boolean).join(" · "),
      ),
    );
    const used = usage(scene);
    show(figures, used, () =>
      h("dl", {}, ...used.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)))),
    );
    stop.hidden = !scene.isRunning() || !!saved;
    show(stop, [stop.hidden, scene.run.resumes], () => (stop.hidden ? h("span") : stopForm(scene)));
  };
  return { element: h("header", {}, h("div", {}, title, facts), figures, stop), draw };
}

/** @param {Scene} scene */
function titleOf({ id, run }) {
  const taskless = run.order.agent === "apply" ? "Changes that a batch applied" : "Calls from an MCP client";
  const name = firstLine(run.order.task) || taskless;
  const whole = h("details", {}, h("summary", {}, "The whole task"), h("pre", {}, run.order.task));
  return h("div", {}, h("h1", {}, run.startedAt ? name : id), run.order.task.trim().length > name.length && whole);
}

/** @param {Scene} scene */
function verdict(scene) {
  const status = scene.status();
  if (status === "unknown") return "unknown: no connection";
  if (scene.run.undos.length) return status === "undone" ? "undone" : `${words(status)}, then partly undone`;
  if (status === "success") return scene.run.result?.verified ? "success, verified" : "success, not verified";
  return saved && status === "running" ? "running when this was saved" : words(status);
}

/** @param {Scene} scene */
function usage(scene) {
  const { usage, order } = scene.run;
  const cached = usage.cached_tokens ? ` (${compact(usage.cached_tokens)} cached)` : "";
  return [
    ["time", duration(scene.now())],
    ["model calls", `${usage.model_calls}`],
    [`tokens in${cached}`, compact(usage.input_tokens)],
    ["tokens out", compact(usage.output_tokens)],
    [order.max_cost ? `cost, of $${order.max_cost}` : "cost", usage.cost === null ? "unknown" : dollars(usage.cost)],
  ];
}

/** @param {Scene} scene */
function stopForm(scene) {
  const press = h("button", {}, "Stop");
  const send = async () => {
    await post(`runs/${scene.id}/stop`);
    // A second signal would end the run's process without its report.
    press.disabled = true;
    press.textContent = "Stopping…";
  };
  return form("", send, press);
}

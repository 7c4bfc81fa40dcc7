// Who did what when: a lane for each agent. A lane is a few paths, however many calls it holds.

import { card, dot, duration, h, show, svg, sync } from "page/dom.js";
import { stateOf } from "page/plan.js";

/** @import { Agent } from "page/model.js" */
/** @import { Panel, Scene } from "page/run.js" */

const WIDTH = 1000;
const KINDS = { wait: "waiting", model: "model", tool: "tool", gui: "GUI", check: "check", failed: "failed" };

/** @param {Scene} scene @returns {Panel} */
export function timeline(scene) {
  const [lanes, axis] = [h("div", { class: "lanes" }), h("div")];
  const legend = Object.entries(KINDS).map(([kind, label]) => h("span", {}, h("i", { class: kind }), label));
  const element = card("Timeline", h("p", { class: "legend" }, ...legend), lanes, axis);

  const draw = () => {
    const now = scene.now();
    // While the run lasts, the scale grows in steps, so that lanes at rest need no drawing.
    const whole = scene.isRunning() ? 1.15 ** Math.ceil(Math.log(Math.max(now, 1000)) / Math.log(1.15)) : now || 1;
    sync(
      lanes,
      [...scene.run.agents.values()],
      (agent) => [
        agent.id,
        agent.name,
        stateOf(scene, agent),
        agent.spans.length,
        whole,
        agent.state === "running" && now,
      ],
      (agent) => lane(scene, agent, now, whole),
    );
    const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => (share ? duration(share * whole) : "0"));
    show(axis, ticks, () => h("p", { class: "axis" }, ...ticks.map((tick) => h("span", {}, tick))));
  };
  return { element, draw };
}

/** @param {Scene} scene @param {Agent} agent @param {number} now @param {number} whole */
function lane(scene, agent, now, whole) {
  // No event tells of a wait for the model or for the person until it is over.
  const state = stateOf(scene, agent);
  const awaited = state === "asking" ? "wait" : state === "running" && !agent.calls.size && "model";
  const spans = awaited ? [...agent.spans, { from: agent.since, to: now, kind: awaited }] : agent.spans;
  const paths = Object.keys(KINDS).map((kind) => {
    let [d, drawn] = ["", 0];
    for (const span of spans) {
      const [from, to] = [(WIDTH * span.from) / whole, (WIDTH * (span.to ?? now)) / whole];
      if (span.kind !== kind || to < drawn) continue;
      drawn = Math.max(to - 1, from + 3);
      d += kind === "wait" ? `M${from} 5H${drawn}v2H${from}z` : `M${from} 0H${drawn}v12H${from}z`;
    }
    return svg("path", { class: kind, d });
  });
  const track = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} 12`, preserveAspectRatio: "none", "aria-hidden": "true" },
    ...paths,
  );
  track.addEventListener("pointerdown", (event) => {
    const box = track.getBoundingClientRect();
    const time = (whole * (event.clientX + 2 - box.left)) / box.width;
    const row = agent.spans.findLast((span) => span.row && span.from <= time)?.row;
    if (row) scene.reveal(row);
  });
  return h("div", { class: "lane" }, h("span", {}, dot(state), agent.name), track);
}

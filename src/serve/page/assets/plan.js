// The plan as a graph: each subtask stands to the right of those that it comes after.

import { card, compact, dot, firstLine, h, show, svg, sync, words } from "page/dom.js";

/** @import { Agent } from "page/model.js" */
/** @import { Panel, Scene } from "page/run.js" */

const [ROW, GAP] = [82, 0.16];

/** @param {Scene} scene @returns {Panel} */
export function plan(scene) {
  const [edges, nodes] = [h("div"), h("div")];
  const graph = h("div", { class: "graph" }, edges, nodes);
  const element = card("Plan", h("div", { class: "scrolls" }, graph));

  const draw = () => {
    const agents = [...scene.run.agents.values()];
    element.hidden = agents.length < 2;
    /** @type {number[]} */
    const heights = [];
    const ranks = new Map();
    for (const agent of agents) {
      heights[agent.column] = (heights[agent.column] ?? 0) + 1;
      ranks.set(agent, (heights[agent.column] ?? 1) - 1);
    }
    const [width, height] = [heights.length - GAP, Math.max(...heights)];
    // A short column is centred, but stays in sight beside a very long one.
    const top = (/** @type {Agent} */ agent) =>
      ranks.get(agent) + Math.max(0, Math.min(height, 4) - (heights[agent.column] ?? 1)) / 2;
    Object.assign(graph.style, {
      height: `${height * ROW}px`,
      minWidth: `${width * 215}px`,
      maxWidth: `${width * 340}px`,
    });

    const edge = (/** @type {Agent} */ from, /** @type {Agent} */ to) => {
      const [x1, y1, x2, y2] = [from.column + 1 - GAP, top(from) + 0.5, to.column, top(to) + 0.5];
      const d = `M${x1} ${y1}H${x2 - GAP}C${x2 - GAP / 2} ${y1} ${x2 - GAP / 2} ${y2} ${x2} ${y2}`;
      return svg("path", { d, class: to.state });
    };
    show(
      edges,
      agents.map((agent) => agent.state),
      () =>
        svg(
          "svg",
          { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", "aria-hidden": "true" },
          ...agents.flatMap((agent) => agent.parents.map((parent) => edge(parent, agent))),
        ),
    );
    sync(
      nodes,
      agents,
      (agent) => [agent.id, stateOf(scene, agent), agent.doing, agent.steps, scene.only === agent, width, top(agent)],
      (agent) => {
        const made = node(scene, agent);
        Object.assign(made.style, {
          left: `${(100 * agent.column) / width}%`,
          width: `${(100 * (1 - GAP)) / width}%`,
          top: `${top(agent) * ROW}px`,
        });
        return made;
      },
    );
  };
  return { element, draw };
}

/** @param {Scene} scene @param {Agent} agent */
export function stateOf(scene, agent) {
  return scene.state.questions.some((question) => question.agent === agent.name) ? "asking" : agent.state;
}

/** @param {Scene} scene @param {Agent} agent */
function node(scene, agent) {
  const state = stateOf(scene, agent);
  const doing = agent.doing || (state === "running" ? "Thinking" : firstLine(agent.brief));
  const used = agent.steps ? `step ${agent.steps} · ${compact(agent.tokens)} tokens` : words(state);
  return h(
    "button",
    {
      type: "button",
      class: `node ${state}`,
      title: agent.after?.length ? `After ${agent.after.join(", ")}: ${agent.brief}` : agent.brief,
      "aria-pressed": `${scene.only === agent}`,
      onclick: () => scene.narrow(agent),
    },
    h("span", {}, dot(state), h("b", {}, agent.name)),
    h("span", {}, doing),
    h("small", {}, agent.role === agent.name ? used : `${agent.role} · ${used}`),
  );
}

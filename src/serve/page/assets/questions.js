// The questions that wait for the person.

import { form, request } from "page/api.js";
import { diffLines } from "page/changes.js";
import { h, sync } from "page/dom.js";

/** @import { Question } from "page/api.js" */
/** @import { Panel, Scene } from "page/run.js" */

/** The second half of a double click must not answer the next question. */
const SETTLE_MS = 400;

/** @param {Scene} scene @returns {Panel} */
export function questions(scene) {
  const element = h("div", { class: "questions", "aria-live": "polite" });
  const draw = () =>
    sync(
      element,
      scene.state.questions,
      (question) => [question.id],
      (question) => ask(scene, question),
    );
  return { element, draw };
}

/** @param {Scene} scene @param {Question} question */
function ask(scene, { id, agent, kind, text, detail, why, rule }) {
  const label = kind === "permit" ? "A reason to refuse (optional)" : "Your answer";
  const type = kind === "secret" ? "password" : "text";
  const typed = h("input", { type, placeholder: label, "aria-label": label, autocomplete: "off" });
  const answer = (/** @type {string} */ value, /** @type {string} */ name, look = "") =>
    h("button", { value, class: look, disabled: true }, name);
  // Enter in the field presses the first button, which therefore never allows anything.
  const buttons =
    kind === "permit"
      ? [answer("no", "Refuse"), rule && answer("always", "Always allow"), answer("once", "Allow once", "primary")]
      : [answer("text", "Answer", "primary"), answer("no", "Decline")];
  setTimeout(() => {
    for (const each of buttons) if (each) each.disabled = false;
  }, SETTLE_MS);
  return form(
    "card question",
    (pressed) => request(`runs/${scene.id}/questions/${id}`, { answer: pressed, text: typed.value }),
    h("legend", {}, h("b", {}, agent), kind === "permit" ? " asks for permission" : " asks"),
    // Blank space must not push a part of a command out of sight.
    h("pre", {}, text.replace(/\n\s*\n/g, "\n\n").replace(/[^\S\n]{80,}/g, " ")),
    detail && diffLines(detail.trimEnd().split("\n")),
    why && h("small", {}, `Asked because ${why}.`, rule && " “Always” allows ", rule && h("code", {}, rule)),
    h("div", { class: "tools" }, typed, ...buttons),
  );
}

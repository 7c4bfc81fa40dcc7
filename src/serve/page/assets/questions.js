// The questions that wait for the person.

import { post } from "page/api.js";
import { diffLines } from "page/diff.js";
import { button, h, sync } from "page/dom.js";
import { draftOf, form, withDraft } from "page/forms.js";

/** @import { Question } from "page/events.js" */
/** @import { Panel, Scene } from "page/run.js" */

/** The second half of a double click must not answer the next question. */
const SETTLE_MS = 400;

/** @param {Scene} scene @returns {Panel} */
export function questions(scene) {
  const here = h("div", { class: "questions" });
  const elsewhere = h("div", { class: "questions" });
  const lapsed = h("div", { class: "questions" });
  /** The questions that were shown and have not been answered from here, by id. @type {Map<number, Question>} */
  const unanswered = new Map();
  /** @param {Question} question @param {object} answer */
  const send = async (question, answer) => {
    unanswered.delete(question.id);
    try {
      await post(`runs/${scene.id}/questions/${question.id}`, answer);
    } catch (why) {
      unanswered.set(question.id, question);
      draw();
      throw why;
    }
  };
  const draw = () => {
    const { steerable, waits } = scene.state;
    const open = new Set(scene.state.questions.map((question) => question.id));
    sync(
      here,
      scene.state.questions,
      (question) => [question.id],
      (question) => {
        unanswered.set(question.id, question);
        return ask(scene, question, (answer) => send(question, answer));
      },
    );
    sync(
      lapsed,
      [...unanswered.values()].filter(({ id }) => !open.has(id) && draftOf(draftKey(scene, id))),
      (question) => [question.id],
      (question) =>
        unsent(question, draftOf(draftKey(scene, question.id)), () => {
          unanswered.delete(question.id);
          draw();
        }),
    );
    sync(
      elsewhere,
      steerable ? [] : Object.entries(waits.questions),
      (question) => question,
      ([agent, text]) => pointTo(scene.run.agent(agent).name, text),
    );
  };
  return { element: h("div", { class: "questions", "aria-live": "polite" }, here, lapsed, elsewhere), draw };
}

/** @param {Scene} scene @param {number} id */
function draftKey(scene, id) {
  return `${scene.id} question ${id}`;
}

/** @param {Question} question @param {string} typed @param {() => void} dismiss */
function unsent({ agent, text }, typed, dismiss) {
  return h(
    "section",
    { class: "card question lapsed" },
    h("p", {}, h("b", {}, agent), " no longer waits for an answer to this:"),
    quoted(text),
    h("p", {}, "What you had typed was not sent:"),
    h("pre", {}, typed),
    h("div", { class: "tools" }, button("Dismiss", dismiss)),
  );
}

/** Blank space must not push a part of a command out of sight. @param {string} text */
function quoted(text) {
  return h("pre", {}, text.replace(/\n\s*\n/g, "\n\n").replace(/[^\S\n]{80,}/g, " "));
}

/** @param {string} agent @param {string} text */
function pointTo(agent, text) {
  const where = " waits for an answer where this run was started, such as its terminal";
  return h("section", { class: "card question" }, h("p", {}, h("b", {}, agent), where), quoted(text));
}

/** @param {string} rule */
function reach(rule) {
  if (rule === "edit(*)") return "editing the project's files, and not only this one";
  if (rule.includes(", ")) return "all that these rules cover, where * stands for anything";
  const [, tool, subject] = /^([^(]*)\((.*)\)$/s.exec(rule) ?? [];
  if (!subject) return "every call of this tool, with any arguments";
  if (subject.endsWith(" *")) return `every command that starts with “${subject.slice(0, -2)}”`;
  return tool === "shell" ? "exactly this command" : "this and nothing else";
}

/** @param {Scene} scene @param {string} rule */
function explain(scene, rule) {
  return h(
    "small",
    {},
    "“Always allow” saves the rule ",
    h("code", {}, rule),
    `, which allows ${reach(rule)}. It holds in this project, for this run and all later ones.`,
    " To take it back, delete its line in ",
    h("code", {}, scene.server?.rules_file),
    ".",
  );
}

/** @param {Scene} scene @param {Question} question @param {(answer: object) => Promise<void>} send */
function ask(scene, { id, agent, kind, text, detail, why, rule }, send) {
  const label = kind === "permit" ? "A reason to refuse (optional)" : "Your answer";
  const type = kind === "secret" ? "password" : "text";
  const typed = h("input", { type, placeholder: label, "aria-label": label, autocomplete: "off" });
  if (kind !== "secret") withDraft(draftKey(scene, id), typed);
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
    (pressed) => send({ answer: pressed, text: typed.value }),
    h("legend", {}, h("b", {}, agent), kind === "permit" ? " asks for permission" : " asks", why && `, because ${why}`),
    quoted(text),
    detail && diffLines(detail.trimEnd().split("\n")),
    h("div", { class: "tools" }, typed, ...buttons),
    rule && explain(scene, rule),
  );
}

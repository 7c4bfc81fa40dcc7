// An opened row of the activity: what a call was given, what came of it, and what allowed it.

import { diffLines } from "page/diff.js";
import { h } from "page/dom.js";
import { duration } from "page/format.js";
import { markdown } from "page/markdown.js";
import { output } from "page/output.js";
import { enlarge, marked } from "page/pictures.js";
import { canUndo, rewindButton } from "page/undo.js";

/** @import { Row } from "page/model.js" */
/** @import { Scene } from "page/run.js" */

/** @param {Scene} scene @param {Row} row @param {string} wanted what is being searched for, in lower case */
export function rowBody(scene, row, wanted) {
  const notes = [
    row.number && `call ${row.number}`,
    `at ${duration(row.time)}`,
    row.allowedBy && `allowed by ${row.allowedBy}`,
  ];
  const frames = (row.pictures ?? []).map((image) => ({ agent: row.agent, action: row.verb, image, mark: null }));
  const pictures = frames.map((frame, index) =>
    h(
      "button",
      { type: "button", class: "enlarge", "aria-label": "Enlarge", onclick: () => enlarge(scene, frames, index) },
      marked(scene, frame),
    ),
  );
  const result = () =>
    row.isProse ? markdown(row.text, scene.signal) : output(scene, row.text, row.state === "failure", wanted);
  return h(
    "div",
    { class: "body" },
    row.arguments && given(row.verb, row.arguments),
    row.text && result(),
    ...pictures,
    h(
      "div",
      { class: "notes" },
      h("small", {}, notes.filter(Boolean).join(" · ")),
      !!row.number && row.acts && canUndo(scene) && rewindButton(scene, row.number),
    ),
  );
}

/** @param {string} tool @param {import("page/events.js").Arguments} values */
function given(tool, values) {
  const signed = (/** @type {string} */ sign, /** @type {unknown} */ text) =>
    typeof text === "string" ? text.split("\n").map((line) => sign + line) : [];
  const edits = tool === "edit" ? [values.edits, values].flat() : [];
  const changed = edits.flatMap((edit) => [...signed("-", Object(edit).old), ...signed("+", Object(edit).new)]);
  if (changed.length) return diffLines(changed);
  if (tool === "write") return diffLines(signed("+", values.content));
  if (typeof values.command === "string") return h("pre", {}, `$ ${values.command}`);
  const plain = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const lines = Object.entries(values).flatMap(([name, value]) =>
    Array.isArray(value) ? [`${name}:`, ...value.map((item) => `  ${plain(item)}`)] : `${name}: ${plain(value)}`,
  );
  return lines.length > 0 && h("pre", {}, lines.join("\n"));
}

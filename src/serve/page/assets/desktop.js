// GUI work: the window with the control that is about to be used, a filmstrip of the steps, and the live desktop.

import { desktopUrl, pictureUrl } from "page/api.js";
import { button, card, fill, h, show, sync } from "page/dom.js";

/** @import { Frame } from "page/model.js" */
/** @import { Panel, Scene } from "page/run.js" */

/** How many frames the strip holds on each side of the chosen one. */
const AROUND = 30;

/** @param {Scene} scene @param {Frame} frame */
function marked(scene, frame) {
  const mark = frame.mark && h("i", { class: "mark" });
  const [left, top, width, height] = (frame.mark ?? []).map((share) => `${share * 100}%`);
  if (mark) Object.assign(mark.style, { left, top, width, height });
  return h("span", { class: "shot" }, h("img", { src: pictureUrl(scene.id, frame.image), alt: frame.action }), mark);
}

/** @param {Scene} scene @returns {Panel} */
export function desktop(scene) {
  /** A frame's index, or a live desktop's name. Unset, it is the newest frame. @type {number | string | undefined} */
  let chosen;
  let [centred, told] = [-1, ""];
  /** @param {typeof chosen} choice */
  const choose = (choice) => {
    chosen = choice;
    draw();
  };
  const [views, still, caption] = [h("p", { class: "legend" }), h("div"), h("div")];
  const [strip, sight] = [h("div", { class: "strip", role: "group", "aria-label": "Steps" }), h("pre")];
  // One element for all live pictures, as it shows the last until the next has loaded.
  const live = h("img", { alt: "The private desktop, live" });
  const stage = h("div", { class: "stage" }, still, live);
  const reads = h("details", { class: "file" }, h("summary", {}, "What the operator last read"), sight);
  const element = card("Desktop", views, stage, caption, strip, reads);

  function draw() {
    const { frames } = scene.run;
    const desktops = new Map(Object.entries(scene.state.desktops));
    element.hidden = !frames.length && !scene.run.sight && !desktops.size;
    if (typeof chosen === "string" && !desktops.has(chosen)) chosen = undefined;
    const watched = typeof chosen === "string" ? chosen : frames.length ? undefined : [...desktops.keys()][0];
    const index = typeof chosen === "number" ? chosen : frames.length - 1;
    const frame = watched ? undefined : frames[index];

    const label = (/** @type {string} */ name) => (desktops.size > 1 ? `Live: ${scene.run.agent(name).name}` : "Live");
    sync(
      views,
      [...desktops.keys()],
      (name) => [name, label(name), name === watched],
      (name) =>
        button(label(name), () => choose(name === chosen ? undefined : name), {
          "aria-pressed": `${name === watched}`,
        }),
    );
    [stage.hidden, live.hidden] = [!frame && !watched, !watched];
    const address = watched && desktopUrl(scene.id, watched, desktops.get(watched) ?? 0);
    if (address && live.getAttribute("src") !== address) live.src = address;
    show(still, [frame && index], () => (frame ? marked(scene, frame) : h("span")));
    show(caption, [frame && index, frames.length], () =>
      h(
        "p",
        { class: "caption", hidden: !frame },
        h("code", {}, frame?.action),
        h("small", {}, `${frame?.agent.name} · ${index + 1} of ${frames.length}`),
      ),
    );
    sync(
      strip,
      [...frames.entries()].slice(Math.max(0, index - AROUND), index + AROUND),
      ([at, each]) => [at, each === frame],
      ([at, each]) => {
        const onclick = () => choose(at === frames.length - 1 ? undefined : at);
        const pressed = `${each === frame}`;
        return h(
          "button",
          { type: "button", title: each.action, "aria-pressed": pressed, onclick },
          marked(scene, each),
        );
      },
    );
    if (chosen === undefined && centred !== index) [strip.scrollLeft, centred] = [strip.scrollWidth, index];
    if (told !== scene.run.sight) {
      told = scene.run.sight;
      fill(sight, [told]);
      reads.open ||= !frames.length && !scene.isRunning();
    }
  }
  return { element, draw };
}

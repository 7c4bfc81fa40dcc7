// Starts the page: shows what the address names, and keeps the list of runs fresh.

import { request, saved } from "page/api.js";
import { fill, h } from "page/dom.js";
import { Scene } from "page/run.js";
import { newTask, runList } from "page/runs.js";

const LIST_MS = 1000;

const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const [main, menu, offline] = [part("main"), part("menu"), part("offline")];
const drawList = runList(part("runs"));
/** @type {import("page/runs.js").Listed[]} */
let runs = [];
let leaving = new AbortController();

async function refresh() {
  try {
    runs = await (await request("runs")).json();
    drawList(runs, location.hash.slice(1));
    offline.hidden = true;
  } catch (why) {
    fill(offline, [/** @type {Error} */ (why).message]).hidden = false;
  }
}

async function route() {
  leaving.abort();
  leaving = new AbortController();
  const [{ signal }, id] = [leaving, location.hash.slice(1)];
  menu.ariaExpanded = "false";
  if (!runs.some((run) => run.run === id)) await refresh();
  drawList(runs, id);
  /** @type {HTMLElement} */
  let view = h("p", { class: "empty" }, `There is no run ${id}.`);
  if (runs.some((run) => run.run === id)) view = new Scene(id, signal).element;
  else if (id === "new") view = await newTask((run) => location.assign(`#${run}`));
  if (signal.aborted) return;
  document.title = "crewhand";
  fill(main, [view]);
  (main.querySelector("textarea") ?? main).focus({ preventScroll: true });
}

if (saved) {
  document.body.classList.add("saved");
  main.append(new Scene(saved.run, leaving.signal).element);
} else {
  menu.addEventListener("click", () => {
    menu.ariaExpanded = `${menu.ariaExpanded !== "true"}`;
  });
  await refresh();
  if (!location.hash) history.replaceState(null, "", `#${runs[0]?.run ?? "new"}`);
  addEventListener("hashchange", route);
  route();
  for (;;) {
    await new Promise((resume) => setTimeout(resume, LIST_MS));
    if (!document.hidden) await refresh();
  }
}

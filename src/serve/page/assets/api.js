// Where runs come from: the server, or the one run that `show --html` saved in this page.

import { fill, h } from "page/dom.js";

/** @import { Entry, Picture } from "page/model.js" */
/** @typedef {{id: number, agent: string, kind: string, text: string, detail?: string, why?: string, rule?: string}} Question */
/** @typedef {{status: string, questions: Question[], live: Record<string, string>, desktops: Record<string, number>}} State */

/** @type {{run: string, status: string, events: Entry[], patch?: string, no_patch?: string, pictures: Record<string, string>} | null} */
export const saved = JSON.parse(document.getElementById("saved")?.textContent ?? "null");

const token = new URLSearchParams(location.search).get("token") ?? "";

/** @param {string} path @param {Record<string, string>} query */
function url(path, query = {}) {
  return `api/${path}?${new URLSearchParams({ ...query, token })}`;
}

/** A GET or, with a body, a POST. A refusal is thrown in the server's words. @param {string} path @param {object} [body] */
export async function request(path, body) {
  const response = await fetch(url(path), body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Trying again…");
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error("The server was started anew. Open the link that it printed.");
  const text = await response.text();
  const refusal = text.startsWith("{") && JSON.parse(text);
  throw new Error(refusal ? `${refusal.error}\n${refusal.fix}` : text);
}

/**
 * A form that is locked while `send` works, and shows why if it fails.
 * @param {string} look @param {(pressed: string) => Promise<unknown>} send @param {...import("page/dom.js").Child} children
 */
export function form(look, send, ...children) {
  const [fields, error] = [h("fieldset", {}, ...children), h("p", { class: "error", role: "alert" })];
  const element = h("form", { class: look }, fields, error);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    fields.disabled = true;
    fill(error, []);
    await send(event.submitter?.getAttribute("value") ?? "").catch((why) => fill(error, [why.message]));
    fields.disabled = false;
  });
  element.addEventListener("keydown", (event) => {
    if (event.target instanceof HTMLTextAreaElement && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      element.requestSubmit();
    }
  });
  return element;
}

/**
 * Gives each event of a run once and in order, across lost connections, until `signal` aborts.
 * @param {string} run @param {(entry: Entry) => void} onEntry @param {(state: State) => void} onState @param {AbortSignal} signal
 */
export function follow(run, onEntry, onState, signal) {
  if (saved) {
    for (const entry of saved.events) onEntry(entry);
    onState({ status: saved.status, questions: [], live: {}, desktops: {} });
    return;
  }
  let after = "0";
  /** @type {EventSource | undefined} */
  let source;
  const connect = () => {
    source?.close();
    // A browser has six connections for a server, and hidden tabs must not use them up.
    if (signal.aborted || document.hidden) return;
    source = new EventSource(url(`runs/${run}/events`, { after, watch: "true" }));
    source.onmessage = (message) => {
      after = message.lastEventId;
      onEntry(JSON.parse(message.data));
    };
    source.addEventListener("state", (message) => onState(JSON.parse(message.data)));
    source.onerror = () => {
      if (source?.readyState === EventSource.CLOSED) setTimeout(connect, 2000);
    };
  };
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}

/** @param {string} run */
export async function patchOf(run) {
  if (saved?.no_patch) throw new Error(saved.no_patch);
  return saved?.patch ?? (await request(`runs/${run}/diff`)).text();
}

/** @param {string} run @param {Picture} picture */
export function pictureUrl(run, picture) {
  const name = picture.path.split(/[\\/]/).at(-1) ?? "";
  return saved ? saved.pictures[name] : url(`runs/${run}/pictures/${encodeURIComponent(name)}`);
}

/** @param {string} run @param {string} name @param {number} changed */
export function desktopUrl(run, name, changed) {
  return url(`runs/${run}/desktops/${encodeURIComponent(name)}`, { changed: `${changed}` });
}

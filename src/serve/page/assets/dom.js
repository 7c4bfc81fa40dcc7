// Making elements and wording figures. Every string becomes a text node, so none can become markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

/** Spells out what is invisible or would reorder a line. @param {string} text */
function inert(text) {
  const spelt = (/** @type {string} */ c) => `\\u{${c.charCodeAt(0).toString(16)}}`;
  return text.replaceAll("\r\n", "\n").replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, spelt);
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Child[]} children */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : `${value}`);
  }
  return fill(element, children);
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {...Child} children */
export function h(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Attributes} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {string} label @param {() => unknown} onclick @param {Attributes} attributes */
export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(typeof child === "string" ? inert(child) : child);
  return element;
}

/** @type {WeakMap<Element, Map<unknown, {stamp: string, element: Element}>>} */
const shown = new WeakMap();

/**
 * Makes `parent` hold one element for each item. One whose stamp is unchanged is left alone, which keeps what
 * was typed, selected or scrolled in it. One that is made anew keeps the focus.
 * @template T
 * @param {Element} parent @param {T[]} items
 * @param {(item: T) => unknown[]} identify its key, and then all that its look depends on
 * @param {(item: T, old?: Element) => Element} make
 */
export function sync(parent, items, identify, make) {
  const [before, now] = [shown.get(parent), new Map()];
  let refocus;
  for (const item of items) {
    const [key, ...rest] = identify(item);
    const [old, stamp] = [before?.get(key), JSON.stringify(rest)];
    const element = old?.stamp === stamp ? old.element : make(item, old?.element);
    if (old && old.element !== element && old.element.contains(document.activeElement)) refocus = element;
    now.set(key, { stamp, element });
  }
  for (const [key, { element }] of before ?? []) if (now.get(key)?.element !== element) element.remove();
  let next = parent.firstChild;
  for (const { element } of now.values()) {
    if (element === next) next = element.nextSibling;
    else parent.insertBefore(element, next);
  }
  shown.set(parent, now);
  const target = refocus?.querySelector("summary, button") ?? refocus;
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/** Fills `parent` anew only if `stamp` has changed. @param {Element} parent @param {unknown[]} stamp @param {() => Element} make */
export function show(parent, stamp, make) {
  sync(parent, [stamp], () => ["only", stamp], make);
}

/** A titled section. @param {string} title @param {...Child} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), ...children);
}

/** A state as a shape and a colour. @param {string} state */
export function dot(state) {
  return h("i", { class: `dot ${state}`, role: "img", "aria-label": words(state) });
}

/** @param {string} state */
export function words(state) {
  return state === "asking" ? "needs you" : state.replaceAll("_", " ");
}

/** @param {string} text */
export function firstLine(text) {
  return (text.trimStart().slice(0, 300).split("\n")[0] ?? "").trim();
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.floor(ms / 1000), Math.floor(ms / 60_000)];
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;

export const date = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
}).format;

// What crewhand asks of a document. `calls.rs` calls these by name. A thrown string is a message for the model.

import {
  editorText,
  FORMATS,
  fallbackName,
  focusedElement,
  heldValue,
  isEditor,
  isInput,
  labelsOf,
  tidy,
} from "./elements.js";
import { controls, readTree, targets } from "./tree.js";
import { endRound, isBusy, nextFrame, seen, shadowOf, startWatching } from "./watch.js";

/** Where a click is tried, as parts of a control's width and height. */
const SPOTS = [0.5, 0.3, 0.7, 0.1, 0.9];

/** @param {string} key */
function elementOf(key) {
  const target = key === "" ? document.documentElement : targets.get(key);
  const element = target instanceof Element ? target : target?.[0]?.parentElement;
  if (!element?.isConnected) throw "The control is gone.";
  return /** @type {HTMLElement} */ (element);
}

/** The words of a text, or else the element. @param {string} key @returns {Range | Element} */
function shapeOf(key) {
  const element = elementOf(key);
  const words = targets.get(key);
  if (!Array.isArray(words)) return element;
  const range = new Range();
  range.setStartBefore(words[0]);
  range.setEndAfter(words[words.length - 1]);
  return range.collapsed ? element : range;
}

/** @param {number} x @param {number} y */
function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  for (;;) {
    const inner = element && shadowOf(element)?.elementFromPoint(x, y);
    if (!inner || inner === element) return element;
    element = inner;
  }
}

/** Whether `inner` is drawn as part of `outer`. @param {Element} outer @param {Node | null} inner */
function isPartOf(outer, inner) {
  let node = inner;
  while (node && node !== outer) {
    node = node instanceof ShadowRoot ? node.host : (Reflect.get(node, "assignedSlot") ?? node.parentNode);
  }
  return node === outer;
}

/** Whether a click would go to a control within the element, as to a button in a row. @param {Element} element @param {Element | null} hit */
function isInInnerControl(element, hit) {
  let inner = hit;
  while (inner && inner !== element && !controls.has(inner)) inner = inner.parentElement;
  return inner !== element && element.contains(inner);
}

/** A point in view where a click reaches the control, or else the element that lies over it. @param {string} key */
function findSpot(key) {
  const element = elementOf(key);
  const labels = labelsOf(element);
  const boxes = [shapeOf(key), ...labels].flatMap((shape) => [...shape.getClientRects()]);
  const slotted = Array.isArray(targets.get(key)) ? shadowOf(element) : undefined;
  let cover;
  let onInnerControl;
  for (const box of boxes.filter((it) => it.width > 0 && it.height > 0)) {
    const left = Math.max(box.left, 0);
    const top = Math.max(box.top, 0);
    const width = Math.min(box.right, innerWidth) - left;
    const height = Math.min(box.bottom, innerHeight) - top;
    for (const [across, down] of width > 0 && height > 0 ? SPOTS.flatMap((a) => SPOTS.map((b) => [a, b])) : []) {
      const point = [Math.floor(left + width * across), Math.floor(top + height * down)];
      const hit = elementAt(point[0], point[1]);
      const reaches = [element, ...labels].some((it) => isPartOf(it, hit)) || slotted?.contains(hit);
      if (reaches && !isInInnerControl(element, hit)) return { point };
      if (reaches) onInnerControl ??= point;
      cover ??= hit && !isPartOf(hit, element) ? hit : undefined;
    }
  }
  return { point: onInnerControl, cover };
}

/** @param {Element} cover */
function coveredBy(cover) {
  return `It is covered by ${JSON.stringify(fallbackName(cover.closest("dialog, [role=dialog]") ?? cover))}.`;
}

/** Sets a value as the browser's picker does, past any setter that a framework put on the element. @param {HTMLInputElement} input @param {string} text */
function pick(input, text) {
  /** @type {(value: string) => void} */
  const set = (value) => Reflect.set(HTMLInputElement.prototype, "value", value, input);
  const before = input.value;
  set(text);
  if (FORMATS.has(input.type) && input.value.toLowerCase() !== text.toLowerCase()) {
    set(before);
    throw `It takes ${FORMATS.get(input.type)}.`;
  }
  announce(input);
}

/** @param {Element} element */
function announce(element) {
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

/** @param {Element} element */
function selectionIn(element) {
  if (isInput(element))
    return [element.selectionStart ?? element.value.length, element.selectionEnd ?? element.value.length];
  const { text, starts } = editorText(element);
  const selection = getSelection();
  if (!selection?.rangeCount || !element.contains(selection.anchorNode)) return [text.length, text.length];
  const range = selection.getRangeAt(0);
  /** @type {(container: Node, offset: number) => number} */
  const place = (container, offset) => {
    const point = new Range();
    point.setStart(container, offset);
    const next = [...starts].find(([node]) => node === container || point.comparePoint(node, 0) >= 0);
    return next ? next[1] + (next[0] === container ? offset : 0) : text.length;
  };
  return [place(range.startContainer, range.startOffset), place(range.endContainer, range.endOffset)];
}

/** Has the next event of this type do something in place of what it would. @param {string} type @param {(event: Event) => void} work */
function intercept(type, work) {
  /** @param {Event} event */
  const listener = (event) => {
    event.stopImmediatePropagation();
    work(event);
  };
  addEventListener(type, listener, { capture: true, once: true });
}

/** @type {string | null} */
let pasted = null;

const calls = {
  readTree,
  nextFrame,
  isBusy,
  endRound,

  /** @param {string} key */
  locate(key) {
    const shape = shapeOf(key);
    const { x, y, width, height } =
      key === "" ? new DOMRect(0, 0, innerWidth, innerHeight) : shape.getBoundingClientRect();
    return width > 0 && height > 0 ? [x, y, width, height].map(Math.round) : null;
  },

  /** Where a point of a frame's document lies in this one. @param {string} key @param {number} x @param {number} y */
  outOfFrame(key, x, y) {
    const frame = elementOf(key);
    const box = frame.getBoundingClientRect();
    const { paddingLeft, paddingTop } = getComputedStyle(frame);
    const left = box.x + frame.clientLeft + parseFloat(paddingLeft);
    const top = box.y + frame.clientTop + parseFloat(paddingTop);
    return [Math.round(left) + x, Math.round(top) + y];
  },

  /** A point to click, and whether it took scrolling. @param {string} key @param {boolean} mustScroll */
  aim(key, mustScroll) {
    const near = mustScroll ? undefined : findSpot(key).point;
    if (near) return [near, false];
    const element = elementOf(key);
    const shown = [element, ...labelsOf(element)].find((it) => it.checkVisibility()) ?? element;
    shown.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    const { point, cover } = findSpot(key);
    if (point) return [point, true];
    throw cover ? coveredBy(cover) : "It is not drawn, or takes no clicks.";
  },

  /** As `outOfFrame`, if a click there reaches the frame. @param {string} key @param {number} x @param {number} y */
  aimOutOfFrame(key, x, y) {
    const frame = elementOf(key);
    const point = calls.outOfFrame(key, x, y);
    const hit = elementAt(point[0], point[1]);
    if (hit === frame) return point;
    throw hit && !isPartOf(hit, frame) ? coveredBy(hit) : "It could not be brought into view.";
  },

  /** Positions count characters, as in Rust. @param {string} key */
  probe(key) {
    const element = elementOf(key);
    const isOwn = targets.get(key) === element;
    const text = isOwn ? heldValue(element) : undefined;
    const units = text && (isInput(element) || isEditor(element)) ? selectionIn(element) : [0, 0];
    const selection = units.map((end) => [...(text ?? "").slice(0, end)].length);
    return { focused: isOwn && focusedElement() === element, text, selection };
  },

  /** @param {string} key */
  focus(key) {
    const element = elementOf(key);
    element.focus();
    return focusedElement() === element;
  },

  /** Sets what has a picker, and returns "set". Of a text it selects all, and returns "selected". @param {string} key @param {string} text */
  replace(key, text) {
    const element = elementOf(key);
    if (element instanceof HTMLInputElement && (FORMATS.has(element.type) || element.type === "range")) {
      if (!calls.focus(key)) throw "It cannot be reached, as when a dialog is in front.";
      pick(element, text);
      return "set";
    }
    if (!(isInput(element) || isEditor(element)) || !calls.focus(key)) return null;
    if (isInput(element)) element.select();
    else getSelection()?.selectAllChildren(element);
    return "selected";
  },

  /** @param {string} key @param {number} from @param {number} to */
  selectText(key, from, to) {
    const element = elementOf(key);
    const characters = [...(heldValue(element) ?? "")];
    const [start, end] = [from, to].map((count) => characters.slice(0, count).join("").length);
    if (isInput(element)) {
      if (element.selectionStart !== null) element.setSelectionRange(start, end);
      return element.selectionStart !== null;
    }
    const nodes = [...editorText(element).starts];
    const first = nodes.findLast(([, at]) => at <= start);
    const last = nodes.findLast(([, at]) => at < end) ?? first;
    if (!first || !last) return false;
    const within = (/** @type {[Text, number]} */ [node, at], /** @type {number} */ to) =>
      Math.min(to - at, node.length);
    getSelection()?.setBaseAndExtent(first[0], within(first, start), last[0], within(last, end));
    return true;
  },

  /** Selects words that cannot be edited: the first place where `text` stands in a text, or all of it. @param {string} key @param {string} text */
  selectWords(key, text) {
    const words = targets.get(key);
    if (!Array.isArray(words)) return false;
    const places = words.flatMap((node) => [...node.data.matchAll(/\S/g)].map(({ index }) => ({ node, index })));
    const letters = places.map(({ node, index }) => node.data[index]).join("");
    const wanted = tidy(text).replaceAll(" ", "") || letters;
    const start = letters.indexOf(wanted);
    if (start < 0) throw "It does not hold that text.";
    const last = places[start + wanted.length - 1];
    getSelection()?.setBaseAndExtent(places[start].node, places[start].index, last.node, last.index + 1);
    return true;
  },

  /** Chooses an option of a `select`. @param {string} key */
  choose(key) {
    const option = elementOf(key);
    const select = option.closest("select");
    if (!(option instanceof HTMLOptionElement) || !select) return false;
    option.selected = true;
    seen.openSelect = undefined;
    announce(select);
    return true;
  },

  /** Scrolls a control, or the nearest thing around it that can be. @param {string} key @param {number} right @param {number} down */
  scroll(key, right, down) {
    /** @type {(it: Element) => boolean} */
    const scrolls = (it) =>
      /auto|scroll/.test(getComputedStyle(it)[down ? "overflowY" : "overflowX"]) &&
      (down ? it.scrollHeight > it.clientHeight : it.scrollWidth > it.clientWidth);
    /** @type {Element | null} */
    let box = elementOf(key);
    while (box && !scrolls(box)) box = box.parentElement;
    const isPage = !box || (box === document.body && box.scrollHeight >= document.documentElement.scrollHeight);
    const scroller = (isPage ? document.scrollingElement : box) ?? document.documentElement;
    const before = scroller.scrollTop + scroller.scrollLeft;
    scroller.scrollBy({ left: right * scroller.clientWidth, top: down * scroller.clientHeight, behavior: "instant" });
    return !isPage || before !== scroller.scrollTop + scroller.scrollLeft;
  },

  /** Whether the page kept the last key for itself. */
  tookKey: () => seen.lastKey?.defaultPrevented ?? false,
  hasFocus: () => document.hasFocus() && !document.activeElement?.matches("iframe, frame"),

  /** @param {string} text */
  setClipboard(text) {
    intercept("copy", (event) => {
      event.preventDefault();
      /** @type {ClipboardEvent} */ (event).clipboardData?.setData(text ? "text/plain" : "crewhand/empty", text || " ");
    });
    return document.execCommand("copy");
  },

  /** Keeps the next paste from the page, and takes its text. */
  catchPaste() {
    pasted = null;
    intercept("keydown", () => {});
    intercept("paste", (event) => {
      event.preventDefault();
      pasted = /** @type {ClipboardEvent} */ (event).clipboardData?.getData("text/plain") || null;
    });
  },
  caughtPaste: () => pasted,
};

/** Answers with JSON text, which the browser passes on far faster than an object. @param {keyof typeof calls} name @param {unknown[]} given */
async function call(name, given) {
  let answer;
  try {
    answer = { Ok: (await Reflect.apply(calls[name], undefined, given)) ?? null };
  } catch (error) {
    answer = { Err: typeof error === "string" ? error : `The page could not be operated: ${error}.` };
  }
  return stringify(answer);
}

const stringify = JSON.stringify;
if (!Object.hasOwn(window, "__crewhand")) {
  Object.defineProperty(window, "__crewhand", { value: Object.freeze({ call, elementOf }) });
  startWatching();
}

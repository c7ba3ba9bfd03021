// The box that follows the pointer.

import { byId, clamp, element, visibleBottom } from "./dom.js";

const TOOLTIP_GAP = 14;

/**
 * @typedef {object} Tip
 * @property {string} title
 * @property {string} [place]
 * @property {[string, string][]} facts
 * @property {string} [hint]
 */

/** @typedef {{tip: Tip, clientX: number, clientY: number}} PlacedTip */

/** @type {(() => PlacedTip | undefined) | undefined} */
let source;

/**
 * Shows what the function returns, now and after each drawing.
 * @param {() => PlacedTip | undefined} describe
 */
export function showTip(describe) {
  source = describe;
  refreshTip();
}

/**
 * The same for what is under a pointer. A finger would leave the box lying over the page.
 * @param {PointerEvent} event
 * @param {() => Tip | undefined} describe
 */
export function showTipAt({ clientX, clientY, pointerType }, describe) {
  showTip(() => {
    const tip = pointerType === "touch" ? undefined : describe();
    return tip && { tip, clientX, clientY };
  });
}

export function refreshTip() {
  const box = byId("tooltip", HTMLElement);
  const placed = source?.();
  box.hidden = !placed;
  if (!placed) return;
  const { tip, clientX, clientY } = placed;
  const facts = tip.facts.flatMap(([term, value]) =>
    [element("dt", "", term), element("dd", "", value)]);
  box.replaceChildren(element("strong", "", tip.title), element("p", "place", tip.place ?? ""),
    element("dl", "", ...facts), element("p", "faint", tip.hint ?? ""));

  const below = clientY + TOOLTIP_GAP;
  const fits = below + box.offsetHeight <= visibleBottom();
  const x = clamp(clientX + TOOLTIP_GAP, 0, innerWidth - box.offsetWidth - TOOLTIP_GAP);
  const y = fits ? below : Math.max(0, clientY - TOOLTIP_GAP - box.offsetHeight);
  box.style.translate = `${x}px ${y}px`;
}

export function hideTip() {
  source = undefined;
  refreshTip();
}

/** @param {Tip} tip */
export function spokenTip({ title, place, facts }) {
  return [title, place, ...facts.map((fact) => fact.join(" "))].filter(Boolean).join(", ");
}

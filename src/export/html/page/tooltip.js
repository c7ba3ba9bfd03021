// The box that follows the pointer.

import { byId, clamp, element } from "./dom.js";

const TOOLTIP_GAP = 14;

/**
 * @typedef {object} Tip
 * @property {string} title
 * @property {string} [place]
 * @property {[string, string][]} facts
 * @property {string} [hint]
 */

/**
 * @param {Tip} tip
 * @param {{clientX: number, clientY: number}} point
 */
export function showTip(tip, { clientX, clientY }) {
  const box = byId("tooltip", HTMLElement);
  const facts = tip.facts.flatMap(([term, value]) =>
    [element("dt", "", term), element("dd", "", value)]);
  box.replaceChildren(element("strong", "", tip.title), element("p", "place", tip.place ?? ""),
    element("dl", "", ...facts), element("p", "faint", tip.hint ?? ""));
  box.hidden = false;

  const below = clientY + TOOLTIP_GAP;
  const fits = below + box.offsetHeight <= innerHeight;
  const x = clamp(clientX + TOOLTIP_GAP, 0, innerWidth - box.offsetWidth - TOOLTIP_GAP);
  const y = fits ? below : Math.max(0, clientY - TOOLTIP_GAP - box.offsetHeight);
  box.style.translate = `${x}px ${y}px`;
}

export function hideTip() {
  byId("tooltip", HTMLElement).hidden = true;
}

/** @param {Tip} tip */
export function spokenTip({ title, place, facts }) {
  return [title, place, ...facts.map((fact) => fact.join(" "))].filter(Boolean).join(", ");
}

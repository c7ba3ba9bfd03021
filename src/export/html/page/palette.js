// The colours of frames, and legends. Hue shows the kind; shade separates neighbours.

import { hashOf } from "./code.js";
import { element } from "./dom.js";

/** @typedef {import("./code.js").Kind} Kind */

const GREW_HUE = 25;
const SHRANK_HUE = 255;
const MATCH_HUE = 330;

/**
 * @param {number} strength from 0, which is the nearest to the background, to about 1
 * @param {number} chroma
 * @param {number} hue
 */
function tint(strength, chroma, hue) {
  const dark = document.documentElement.dataset.theme === "dark";
  const lightness = dark ? 0.61 + 0.13 * strength : 0.95 - 0.12 * strength;
  return `oklch(${lightness.toFixed(3)} ${(chroma * (dark ? 0.9 : 1)).toFixed(3)} ${hue})`;
}

/**
 * @param {Kind} kind
 * @param {number} vividness from 0 to 1
 * @param {import("./code.js").Func} [func] its module shifts the hue, and its name the shade
 */
export function frameColor(kind, vividness, func) {
  const { hue, chroma } = kind;
  const spread = (/** @type {string} */ text) => (func ? (hashOf(text) % 17) / 8 - 1 : 0);
  const file = (kind.interpreted ? func?.path : func?.module) ?? "";
  const strength = vividness * (1 + 0.16 * spread(func?.name ?? ""));
  return tint(strength, chroma * vividness, hue + 11 * spread(file));
}

/** @param {number} change from -1, for what has vanished, to 1, for what is new */
export function changeColor(change) {
  const strength = Math.abs(change) ** 0.75;
  return tint(0.3 + 1.2 * strength, 0.15 * strength, change > 0 ? GREW_HUE : SHRANK_HUE);
}

export function matchColor() {
  return tint(1.3, 0.15, MATCH_HUE);
}

/** @param {string} name of a property in theme.css */
export function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {string} color */
export function swatch(color) {
  const made = element("span", "swatch");
  made.style.background = color;
  return made;
}

/**
 * @param {string} color
 * @param {string} text
 */
export function legendItem(color, text) {
  return element("li", "", swatch(color), text);
}

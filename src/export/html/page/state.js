// Everything that the user can change, and its form in the URL's fragment.

import { STATES } from "./recording.js";

/** @typedef {import("./recording.js").Range} Range */

/**
 * @typedef {object} Display
 * @property {Range | null} window the part of the timeline that is shown
 * @property {Range | null} baselineWindow
 * @property {string} search
 * @property {string} selected a function's key
 * @property {string} zoom the keys along a path of the flame graph, joined by dots
 * @property {string} leafZoom the same in the inverted graph, which shows what `zoom` leads to
 * @property {string} sort a column of the table; a leading minus reverses it
 * @property {string} theme empty to follow the system
 * @property {boolean} inverted
 * @property {boolean} table
 * @property {boolean} allThreads
 */

/** @typedef {import("./measure.js").Filter & Display} State */
/**
 * Changes in a row that name the same gesture are one step of the browser's history.
 * @typedef {(change: Partial<State>, gesture?: string) => void} Update
 */

const RANGE_KEYS = /** @type {const} */ (["range", "window"]);
const TEXT_KEYS = /** @type {const} */ (["thread", "search", "selected", "zoom", "leafZoom"]);
const BASELINE_RANGE_KEYS = /** @type {const} */ (["baselineRange", "baselineWindow"]);
const FLAG_KEYS =
  /** @type {const} */ (["inverted", "split", "mine", "rates", "table", "allThreads"]);

/**
 * @param {import("./recording.js").Recording} recording
 * @returns {State}
 */
function defaultState({ view }) {
  return {
    metric: view.metric, range: null, thread: "", state: "", split: view.split,
    baselineRange: null, baselineWindow: null, mine: false, rates: view.rates ?? false,
    window: null, search: "", selected: "", zoom: "", leafZoom: "", sort: view.sort, theme: "",
    inverted: false, table: true, allThreads: false,
  };
}

/**
 * Reads seconds, as in "1.5-2.25", and keeps them within the bounds.
 * @param {string | null} text
 * @param {Range} bounds
 */
function parseRange(text, bounds) {
  const [start, end] = (text ?? "").split("-").map((part) => Math.round(parseFloat(part) * 1e6));
  const range = { from: Math.max(start, bounds.from), to: Math.min(end, bounds.to) };
  return range.from < range.to && range.to < Infinity ? range : null;
}

/**
 * An invalid value leaves the default.
 * @param {string} fragment
 * @param {import("./recording.js").Profile} profile
 */
export function parseState(fragment, { current: recording, baseline }) {
  const given = new URLSearchParams(fragment.slice(1));
  const state = defaultState(recording);
  /** @type {<Word>(key: string, words: Word[]) => Word | undefined} */
  const oneOf = (key, words) => words.find((word) => word === given.get(key));

  for (const key of RANGE_KEYS) state[key] = parseRange(given.get(key), recording.bounds);
  for (const key of BASELINE_RANGE_KEYS) {
    state[key] = baseline ? parseRange(given.get(key), baseline.bounds) : null;
  }
  for (const key of TEXT_KEYS) state[key] = given.get(key) ?? state[key];
  for (const key of FLAG_KEYS) state[key] = given.has(key) ? given.get(key) === "1" : state[key];
  state.metric = oneOf("metric", recording.metrics) ?? state.metric;
  state.state = oneOf("state", [...STATES.keys()]) ?? state.state;
  state.theme = oneOf("theme", ["light", "dark"]) ?? state.theme;
  state.sort = oneOf("sort", ["self", "-self", "total", "-total", "name", "-name"]) ?? state.sort;
  return state;
}

/**
 * Holds only what differs from the default.
 * @param {State} state
 * @param {import("./recording.js").Profile} profile
 */
export function formatState(state, { current }) {
  const defaults = new Map(Object.entries(defaultState(current)));
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (value === null || value === defaults.get(key)) continue;
    if (typeof value === "object") fragment.set(key, `${value.from / 1e6}-${value.to / 1e6}`);
    else fragment.set(key, typeof value === "boolean" ? String(Number(value)) : value);
  }
  return `#${fragment}`;
}

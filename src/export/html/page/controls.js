// The switches, filters and search, and the line that sums up the selection.

import { button, byId, element } from "./dom.js";
import { formatCount, formatInstant, formatRange } from "./format.js";
import { Memo } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */

const METRICS = {
  samples: { name: "Time", meaning: "sampled" },
  rss: { name: "Resident growth", meaning: "of resident growth" },
  peak: { name: "Peak", meaning: "held at the peak" },
  live: { name: "Live", meaning: "still held at the end" },
  alloc: { name: "Allocated", meaning: "allocated" },
};

const STATE_NAMES = new Map([
  ["", "Any state"], ["running", "Running"], ["cpu", "On CPU"], ["queued", "Queued"],
  ["waiting", "Waiting"],
]);
const TOGGLES = /** @type {const} */ (["inverted", "split", "table"]);

/**
 * @template {string} Value
 * @param {string} id
 * @param {Value[]} values
 * @param {(value: Value) => string} nameOf
 * @param {(value: Value) => void} choose
 */
function fillChoice(id, values, nameOf, choose) {
  byId(id, HTMLElement).append(...values.map((value) =>
    Object.assign(button("", nameOf(value), () => choose(value)), { value })));
}

/**
 * @param {string} id
 * @param {string} value
 * @param {boolean} applies
 */
function showChoice(id, value, applies) {
  const choice = byId(id, HTMLElement);
  choice.hidden = !applies || choice.children.length < 2;
  for (const option of choice.querySelectorAll("button")) {
    option.ariaPressed = String(option.value === value);
  }
}

/**
 * The parts of running are offered only where queued time matters.
 * @param {Scene} scene
 */
function stateChoices({ recording: { view }, profile: { current, baseline } }) {
  const splits = current.about.queueingMatters || baseline?.about.queueingMatters;
  const parts = splits ? ["cpu", "queued"] : [];
  if (view.state) return view.state === "running" ? ["", ...parts] : [""];
  return ["", "running", ...parts, "waiting"];
}

/**
 * Every thread, after each name that several share. With a baseline or no tid, only names.
 * @param {Scene} scene
 */
function threadOptions({ recording: { threads, view }, compares }) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { name } of threads) counts.set(name, (counts.get(name) ?? 0) + 1);
  const lackTid = new Set(threads.filter(({ tid }) => !tid).map(({ name }) => name));
  return [
    new Option(view.thread ? `Thread ${view.thread}` : "All threads", ""),
    ...[...counts]
      .filter(([name, count]) => name && (compares || count > 1 || lackTid.has(name)))
      .map(([name, count]) => new Option(`${name} (${formatCount(count, "thread")})`, name)),
    ...threads.filter(({ name, tid }) => !name || (!compares && tid))
      .map(({ label, tid }) => new Option(label, String(tid))),
  ];
}

/**
 * How much is shown, and of which time.
 * @param {Scene} scene
 */
function summaryOf(scene) {
  const { state, recording, measurement: { total, rounded, peakTime } } = scene;
  const amount = scene.compares ? scene.describe(total) : scene.formatAmount(total.amount);
  let meaning = METRICS[state.metric].meaning;
  if (state.metric === "samples") meaning = `in ${formatCount(total.samples, "sample")}`;
  if (peakTime !== undefined && total.amount) meaning += `, ${formatInstant(peakTime)}`;
  const phases = scene.compares ? [] : scene.phasesOf(total);
  const range = state.range ?? (recording.isCut ? recording.extent : null);
  return [
    element("strong", "", amount),
    ` ${meaning}`,
    phases.length > 1 ? ` (${phases.map((phase) => phase.join(" ")).join(", ")})` : "",
    element("span", "faint", range ? ` · ${formatRange(range)}` : " · drag above to select a time"),
    element("span", "warning", rounded ? ` · rounded to windows, ${formatRange(rounded)}; ` +
      "record with --raw for exact ranges" : ""),
  ];
}

export class Controls {
  #summary = new Memo();

  /** @param {Scene} scene */
  constructor(scene) {
    const { recording, update } = scene;
    this.scene = scene;
    this.search = byId("search", HTMLInputElement);
    this.thread = byId("thread", HTMLSelectElement);
    this.states = stateChoices(scene);

    fillChoice("metric", recording.metrics, (metric) => METRICS[metric].name,
      (metric) => update({ metric }));
    fillChoice("state", this.states, (state) => STATE_NAMES.get(state) ?? state,
      (state) => update({ state }));
    for (const option of threadOptions(scene)) this.thread.add(option);
    this.thread.addEventListener("change", () => update({ thread: this.thread.value }));
    this.search.addEventListener("input", () => update({ search: this.search.value }));
    for (const name of TOGGLES) {
      byId(name, HTMLElement).addEventListener("click", () => this.toggle(name));
    }
  }

  /** @param {(typeof TOGGLES)[number]} name */
  toggle(name) {
    const { state, update } = this.scene;
    update({ [name]: !state[name], zoom: name === "table" ? state.zoom : "" });
  }

  nextMetric() {
    const { recording: { metrics }, state, update } = this.scene;
    update({ metric: metrics[(metrics.indexOf(state.metric) + 1) % metrics.length] });
  }

  nextState() {
    const { states, scene: { state, update } } = this;
    update({ state: states[(states.indexOf(state.state) + 1) % states.length] });
  }

  draw() {
    const { scene } = this;
    const { state, matched } = scene;
    showChoice("metric", state.metric, true);
    showChoice("state", state.state, scene.hasStates);
    for (const name of TOGGLES) byId(name, HTMLElement).ariaPressed = String(state[name]);
    this.thread.value = state.thread;
    if (this.thread.selectedIndex < 0) {
      this.thread.add(new Option(state.thread, state.thread, false, true));
    }
    if (this.search.value !== state.search) this.search.value = state.search;
    byId("matched", HTMLElement).textContent =
      matched ? (matched.weight ? scene.describe(matched) : "no match") : "";
    // A screen reader speaks the summary whenever it is written.
    this.#summary.of([scene.measurement], () =>
      byId("summary", HTMLElement).replaceChildren(...summaryOf(scene)));
  }
}

// The switches, filters and search, and the line that sums up the selection.

import { newGesture } from "./address.js";
import { button, byId } from "./dom.js";
import { formatCount } from "./format.js";
import { BY_COMMAND } from "./recording.js";
import { Memo } from "./scene.js";
import { pathToHeaviest } from "./search.js";

/** @typedef {import("./scene.js").Scene} Scene */

const METRIC_NAMES = {
  samples: "Time", tasks: "Tasks", rss: "Resident growth", peak: "Peak", live: "Live",
  alloc: "Allocated", leaked: "Leaked",
};

const STATE_NAMES = new Map([
  ["", "Any state"], ["running", "Running"], ["cpu", "On CPU"], ["queued", "Queued"],
  ["waiting", "Waiting"],
]);
const TASK_STATE_NAMES = new Map([["running", "Not waiting"], ["cpu", "Running"],
  ["queued", "Ready"]]);
const TOGGLES = /** @type {const} */ (["mine", "inverted", "split", "rates", "table"]);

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
 * @param {string[]} offered
 */
function showChoice(id, value, offered) {
  const choice = byId(id, HTMLElement);
  choice.hidden = offered.length < 2;
  for (const option of choice.querySelectorAll("button")) {
    option.hidden = !offered.includes(option.value);
    option.ariaPressed = String(option.value === value);
  }
}

/**
 * The parts of running are offered only where queued time matters, and for tasks.
 * @param {Scene} scene
 */
function stateChoices({ countsTasks, recording: { view }, profile: { current, baseline } }) {
  const splits = countsTasks || current.about.queueingMatters || baseline?.about.queueingMatters;
  const parts = splits ? ["cpu", "queued"] : [];
  if (view.state) return view.state === "running" ? ["", ...parts] : [""];
  return ["", "running", ...parts, "waiting"];
}

/**
 * Every thread, after each name that several share. With a baseline or no tid, only names.
 * @param {Scene} scene
 */
function threadOptions({ recording: { threads, hasProcesses }, compares }) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const { name } of threads) counts.set(name, (counts.get(name) ?? 0) + 1);
  const lackTid = new Set(threads.filter(({ tid }) => !tid).map(({ name }) => name));
  return [
    new Option("All threads", ""),
    ...[...counts]
      .filter(([name, count]) => name && (compares || count > 1 || lackTid.has(name)))
      .map(([name, count]) => new Option(`${name} (${formatCount(count, "thread")})`, name)),
    ...threads.filter(({ name, tid }) => !name || (!compares && tid))
      .map(({ label, tid, title, name }) => new Option(
        hasProcesses && title !== name ? `${label}: ${title}` : label, String(tid))),
  ];
}

/**
 * What the search found.
 * @param {Scene} scene
 */
function matchesText(scene) {
  const { matched, matchedThreads, search } = scene;
  const count = new Set([...matchedThreads ?? []].map(({ pid }) => pid)).size;
  const found = [matched?.weight && scene.describe(matched),
    count && `${count} process${count === 1 ? "" : "es"}`].filter(Boolean);
  return found.join(" · ") || (search ? "no match" : "");
}

/** @param {boolean} ofTasks */
function nameControls(ofTasks) {
  for (const option of byId("state", HTMLElement).querySelectorAll("button")) {
    option.textContent =
      (ofTasks && TASK_STATE_NAMES.get(option.value)) || STATE_NAMES.get(option.value) || "";
  }
  byId("split", HTMLElement).textContent = ofTasks ? "By process" : "By thread";
}

export class Controls {
  #typing = newGesture();
  #names = new Memo();

  /** @param {Scene} scene */
  constructor(scene) {
    const { recording, update } = scene;
    this.scene = scene;
    this.search = byId("search", HTMLInputElement);
    this.thread = byId("thread", HTMLSelectElement);

    fillChoice("metric", recording.metrics, (metric) => METRIC_NAMES[metric],
      (metric) => update({ metric }));
    fillChoice("state", [...STATE_NAMES.keys()], () => "", (state) => update({ state }));
    for (const option of threadOptions(scene)) this.thread.add(option);
    this.thread.addEventListener("change", () => update({ thread: this.thread.value }));
    this.search.addEventListener("input", () =>
      update({ search: this.search.value }, this.#typing));
    this.search.addEventListener("blur", () => (this.#typing = newGesture()));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.#goToMatch();
    });
    for (const name of TOGGLES) {
      byId(name, HTMLElement).addEventListener("click", () => this.toggle(name));
    }
  }

  /** Zooms to the heaviest match, or else shows only the processes that match. */
  #goToMatch() {
    const { callTree, matches, matchedThreads, search, update } = this.scene;
    const zoom = matches && pathToHeaviest(callTree, matches);
    if (zoom) update({ zoom, leafZoom: "" });
    else if (matchedThreads) update({ thread: BY_COMMAND + search, search: "", zoom: "" });
  }

  /** @param {(typeof TOGGLES)[number]} name */
  toggle(name) {
    const { state, update, code } = this.scene;
    if (byId(name, HTMLElement).hidden) return;
    /** @type {Partial<import("./state.js").State>} */
    const change = { [name]: !state[name] };
    if (name !== "table" && name !== "rates") change.leafZoom = "";
    if (name === "split" || (name === "mine" && state.mine)) change.zoom = "";
    if (name === "mine" && !state.mine) {
      change.zoom = state.zoom.split(".").filter((key, depth) => code.byKey.get(key)?.own ||
        code.byKey.get(key)?.endsTask || (state.split && !depth)).join(".");
    }
    update(change);
  }

  nextMetric() {
    const { recording: { metrics }, state, update } = this.scene;
    update({ metric: metrics[(metrics.indexOf(state.metric) + 1) % metrics.length] });
  }

  nextState() {
    const { state, update } = this.scene;
    const states = stateChoices(this.scene);
    update({ state: states[(states.indexOf(state.state) + 1) % states.length] });
  }

  draw() {
    const { scene } = this;
    const { state } = scene;
    byId("mine", HTMLElement).hidden = !scene.code.hasBothOwners;
    byId("rates", HTMLElement).hidden = !scene.hasRates;
    showChoice("metric", state.metric, scene.recording.metrics);
    showChoice("state", state.state, scene.hasStates ? stateChoices(scene) : []);
    this.#names.of([scene.countsTasks], () => nameControls(scene.countsTasks));
    for (const name of TOGGLES) byId(name, HTMLElement).ariaPressed = String(state[name]);
    this.thread.value = state.thread;
    if (this.thread.selectedIndex < 0) {
      this.thread.add(new Option(state.thread, state.thread, false, true));
    }
    if (this.search.value !== state.search) this.search.value = state.search;
    byId("matched", HTMLElement).textContent = matchesText(scene);
  }
}

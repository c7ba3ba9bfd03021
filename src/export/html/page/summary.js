// The lines under the timelines: how much is shown, and of which time.

import { byId, element } from "./dom.js";
import {
  formatCount, formatDuration, formatInstant, formatRange, formatRoughInstant,
} from "./format.js";
import { threadMatches } from "./recording.js";
import { Memo } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./side.js").Side} Side */

/** The same as in analysis/comparison.c. */
const LENGTH_TOLERANCE_DIVISOR = 10;

const MEANINGS = {
  rss: "of resident growth", peak: "held at the peak", alloc: "allocated",
  leaked: "allocated, and still held at the end of the recording",
};

/** @param {Side} side */
function meaningOf({ scene, recording, range, counted: { peakTime } }) {
  const { state: { metric }, measurement: { total } } = scene;
  const { bounds, extent, changes } = recording;
  if (metric === "rss" && changes) return "of resident growth that stayed";
  if (metric === "samples") return `in ${formatCount(total.samples, "sample")}`;
  if (metric === "tasks") return `of task time, ${scene.averageOf(total.amount)}`;
  if (metric === "live") {
    const { to } = range ?? bounds;
    return to < extent.to || bounds.to <= extent.to
      ? `held at ${formatRoughInstant(Math.min(to, extent.to))}` : "still held at the end";
  }
  const when = peakTime !== undefined && total.amount ? `, ${formatInstant(peakTime)}` : "";
  return MEANINGS[metric] + when;
}

/** @param {Side} side */
function timeOf({ scene, recording, range, counted: { rounded } }) {
  const remedy = scene.countsTasks ? "tasks have no finer times"
    : "record with --raw for exact ranges";
  const shown = range ?? (recording.isCut ? recording.extent : null);
  const guessed = shown && scene.state.metric === "leaked" && recording.about.restatedOutOfOrder;
  const resident = scene.state.metric === "rss" && recording.about.resident;
  return [
    element("span", "faint", shown ? ` · ${formatRange(shown)}` : " · drag above to select a time"),
    element("span", "warning",
      rounded ? ` · rounded to windows, ${formatRange(rounded)}; ${remedy}` : ""),
    element("span", "warning",
      guessed ? " · an estimate: blocks that look alike lost their order at a rotation" : ""),
    element("span", "warning", resident ? ` · ${resident}` : ""),
  ];
}

/**
 * That of the chosen threads, if they are of one process among several.
 * @param {Scene} scene
 */
function commandOf({ state, countsTasks, recording: { threads, hasProcesses } }) {
  if (countsTasks && state.thread) return "Tasks are in no thread: these are all of its process.";
  const commands = new Set(threads.filter((it) => threadMatches(it, state.thread))
    .map((it) => it.command));
  return state.thread && hasProcesses && commands.size === 1 ? [...commands][0] : "";
}

/** @param {Side} side */
function summaryOf(side) {
  const { scene } = side;
  const { total } = scene.measurement;
  const amount = scene.compares ? scene.describe(total) : scene.formatAmount(total.amount);
  const phases = scene.compares ? [] : scene.phasesOf(total);
  return [
    element("strong", "", amount),
    ` ${meaningOf(side)}`,
    phases.length > 1 ? ` (${phases.map((phase) => phase.join(" ")).join(", ")})` : "",
    ...timeOf(side),
  ];
}

/** @param {Side} side */
function baselineSummaryOf(side) {
  const { scene: { measurement: { sides }, state, hasRates }, range } = side;
  const [after, before] = sides.map(({ length }) => length);
  const differ = hasRates && !state.rates &&
    Math.abs(after - before) >= Math.min(before, after) / LENGTH_TOLERANCE_DIVISOR;
  const what = state.metric === "live" ? `, ${meaningOf(side)}` : range ? "" : ", all of it";
  return [
    element("strong", "", "Baseline"),
    what,
    element("span", "warning", differ ? ` · lengths differ, ${formatDuration(before)} before ` +
      `and ${formatDuration(after)} after; "Per second" compares rates` : ""),
    ...timeOf(side),
  ];
}

export class Summary {
  #text = new Memo();

  /** @param {Side} side */
  constructor(side) {
    this.side = side;
  }

  /** A screen reader speaks it whenever it is written. */
  draw() {
    const { side } = this;
    this.#text.of([side.scene.measurement], () => {
      side.element("summary")
        .replaceChildren(...(side.isBaseline ? baselineSummaryOf(side) : summaryOf(side)));
      byId("chosen-command", HTMLElement).textContent = commandOf(side.scene);
    });
  }
}

// The bottom of the timeline: a lane for each thread, the busiest first. Where there are many, only
// the busiest of the chosen time are shown, under one lane for all.

import { LABEL_INDENT } from "./axis.js";
import { binStretches, stretchesOf, sumByActivity } from "./bins.js";
import { formatBytes, formatCount, formatDuration, formatInstant } from "./format.js";
import { themeColor } from "./palette.js";
import { ON_CPU, PHASES, QUEUED, WAITING, threadMatches } from "./recording.js";
import { Memo } from "./scene.js";

/** @typedef {import("./axis.js").Axis} Axis */

/**
 * @typedef {object} Lane
 * @property {import("./recording.js").Thread} thread
 * @property {number} busy time on a CPU, or bytes allocated
 * @property {number} queued
 * @property {number} waiting
 */

const LANES_AT_FIRST = 8;
const LANES_WHEN_COMPARING = 3;
const LANE_HEIGHT = 20;
const TALLEST_LANE = 40;
const FRAMES_IN_TIP = 8;

/** The series of a lane from the bottom up: by state, and within that the marked part first. */
const SERIES_COLORS = ["marked", "running", "marked-queued", "queued", "marked-waiting", "waiting"];
const FIRST_SERIES =
  Int8Array.from(PHASES, (phase) => 2 * [ON_CPU, QUEUED, WAITING].indexOf(phase));

/**
 * @param {import("./recording.js").Recording} recording
 * @param {import("./bins.js").Stretches} stretches
 * @param {import("./recording.js").Range} range
 * @returns {Lane[]}
 */
function rankThreads({ threads, activities }, { start, length, activity, amount }, { from, to }) {
  const lanes = threads.map((thread) => ({ thread, busy: 0, queued: 0, waiting: 0 }));
  for (let row = 0; row < activity.length; row++) {
    const usec = Math.max(length[row], 1);
    const overlap = Math.min(start[row] + usec, to) - Math.max(start[row], from);
    if (!activity[row] || overlap <= 0) continue;
    const lane = lanes[activities.thread[activity[row] - 1] - 1];
    const phase = activities.state[activity[row] - 1];
    const part = (amount[row] * overlap) / usec;
    if (phase === WAITING) lane.waiting += part;
    else if (phase === QUEUED) lane.queued += part;
    else lane.busy += part;
  }
  return lanes.sort(busiestFirst);
}

/**
 * @param {Omit<Lane, "thread">} a
 * @param {Omit<Lane, "thread">} b
 */
export function busiestFirst(a, b) {
  return b.busy + b.queued - (a.busy + a.queued) || b.waiting - a.waiting;
}

export class Lanes {
  #active = new Memo();
  #sums = new Memo();

  /**
   * @param {import("./side.js").Side} side
   * @param {import("./surface.js").Surface} surface
   */
  constructor(side, surface) {
    const { recording, scene } = side;
    this.side = side;
    this.scene = scene;
    this.surface = surface;
    this.showsBytes = recording.about.mode === "heap";
    this.stretches = stretchesOf(recording);
    this.ranked = rankThreads(recording, this.stretches, { from: 0, to: Infinity });
    this.room = scene.compares ? LANES_WHEN_COMPARING : LANES_AT_FIRST;
    this.collapses = this.ranked.length > this.room;
    this.height = scene.compares ? LANE_HEIGHT
      : Math.min(TALLEST_LANE, LANE_HEIGHT * Math.ceil(3 / this.ranked.length));
    /** @type {import("./recording.js").Range | null} the time that lanes are chosen for */
    this.range = null;
    /** @type {(Lane | null)[]} null is the lane for all */
    this.shown = [];
  }

  /** Those with any cost in the range, by that cost. */
  get active() {
    const { range, side, stretches } = this;
    if (!range || !this.collapses) return this.ranked;
    return this.#active.of([range], () => rankThreads(side.recording, stretches, range)
      .filter((lane) => lane.busy || lane.queued || lane.waiting));
  }

  /** The lanes to show: the busiest, but first any thread that is selected or searched for. */
  #choose() {
    const { state: { allThreads, thread }, matchedThreads } = this.scene;
    if (!this.collapses) return this.ranked;
    const { active } = this;
    const isWanted = (/** @type {Lane} */ lane) =>
      (thread && threadMatches(lane.thread, thread)) || matchedThreads?.has(lane.thread);
    const candidates = [...active.filter(isWanted), ...this.ranked.filter(isWanted), ...active];
    /** @type {Map<number, Lane>} */
    const lanes = new Map();
    for (const lane of candidates) {
      if (!allThreads && lanes.size === this.room) break;
      if (!lanes.has(lane.thread.index)) lanes.set(lane.thread.index, lane);
    }
    return [null, ...[...lanes.values()].sort(busiestFirst)];
  }

  /** @param {Axis} axis */
  draw(axis) {
    const { surface, height } = this;
    this.shown = this.#choose();
    const context = surface.begin(this.shown.length * height);
    const first = Math.floor(surface.top / height);
    const visible = this.shown.slice(first, Math.ceil(surface.bottom / height));
    const series = this.#bin(visible, axis);
    const fullOf = this.#scale(series.filter((_, index) => visible[index]).flat(), axis);
    surface.scroller.ariaLabel = visible.map((lane) => this.#titleOf(lane)).join("\n");

    visible.forEach((lane, index) => {
      const top = (first + index) * height;
      context.globalAlpha = !lane || threadMatches(lane.thread, this.scene.state.thread) ? 1 : 0.35;
      this.#drawLabel(lane, axis, top + height / 2);
      if (lane) this.#drawBars(series[index], fullOf, axis, top + height - 1);
      else this.#drawSum(series, axis, top + height - 1);
    });
  }

  /**
   * The series of each lane. Those of the lane for all hold what is marked in threads with no lane.
   * @param {(Lane | null)[]} lanes
   * @param {Axis} axis
   */
  #bin(lanes, axis) {
    const { marks, recording: { activities: { thread, state } } } = this.side;
    const places = new Int32Array(this.ranked.length + 1).fill(-1);
    lanes.forEach((lane, index) => (places[lane ? lane.thread.index + 1 : 0] = index));
    const seriesOf = new Int32Array(thread.length + 1).fill(-1);
    const { length } = SERIES_COLORS;
    for (let row = 0; row < thread.length; row++) {
      const isMarked = marks !== null && marks[row + 1] === 1;
      let place = places[thread[row] | 0];
      if (place < 0 && isMarked && state[row] !== WAITING) place = places[0];
      if (place < 0) continue;
      seriesOf[row + 1] = place * length + FIRST_SERIES[state[row] | 0] + (isMarked ? 0 : 1);
    }
    const all = binStretches(this.stretches, axis, seriesOf, lanes.length * length);
    return lanes.map((_, index) => all.slice(index * length, (index + 1) * length));
  }

  /**
   * What all threads did together, without their waits, as high as the most that they did at once.
   * @param {Float64Array[][]} series
   * @param {Axis} axis
   * @param {number} bottom
   */
  #drawSum(series, axis, bottom) {
    const { state } = this.side.recording.activities;
    const phases = [ON_CPU, QUEUED];
    const sums = this.#sums.of([axis.from, axis.to, axis.width], () => {
      const seriesOf = new Int32Array(state.length + 1).fill(-1);
      state.forEach((phase, row) => (seriesOf[row + 1] = phases.indexOf(phase)));
      return binStretches(this.stretches, axis, seriesOf, phases.length);
    });
    const parts = sums.flatMap((bins, index) => {
      const marked = bins.map((_, x) => series.reduce((sum, own) => sum + own[2 * index][x], 0));
      return [marked, bins.map((sum, x) => (sum - marked[x] > sum / 1e6 ? sum - marked[x] : 0))];
    });
    const highest = Math.max(...sums[0].map((sum, x) => sum + sums[1][x]));
    this.#drawBars(parts, () => highest, axis, bottom);
  }

  /**
   * Returns a function from a pixel's sum to the sum that would fill the lane's height.
   * @param {Float64Array[]} series
   * @param {Axis} axis
   * @returns {(sum: number) => number}
   */
  #scale(series, axis) {
    // A thread is always running or waiting; only the jitter of ticks makes its sums differ.
    if (this.side.recording.about.mode === "wall") return (sum) => sum;
    if (!this.showsBytes) return (sum) => Math.max(sum, axis.usecPerPixel);
    // Heights go by the square root, or one huge block would flatten all the rest.
    const highest = Math.max(...series.map((bins) => Math.max(...bins)));
    return (sum) => Math.max(sum, Math.sqrt(sum * highest));
  }

  /** @param {Lane | null} lane */
  #titleOf(lane) {
    if (!lane) return `All ${formatCount(this.ranked.length, "thread")}`;
    return lane.thread.title || String(lane.thread.tid || lane.thread.pid);
  }

  /**
   * @param {Lane | null} lane
   * @param {Axis} axis
   * @param {number} y
   */
  #drawLabel(lane, axis, y) {
    const { context } = this.surface;
    const tid = lane?.thread.title ? String(lane.thread.tid || lane.thread.pid) : "";
    const tidWidth = context.measureText(tid).width;
    let right = axis.left - 8;
    if (right > LABEL_INDENT + 2.5 * tidWidth) {
      right -= tidWidth;
      context.fillStyle = themeColor("faint");
      context.fillText(tid, right, y);
    }
    context.fillStyle = themeColor("text");
    this.surface.label(this.#titleOf(lane), LABEL_INDENT, y, right - LABEL_INDENT - 4);
  }

  /**
   * Whatever happened in a pixel's time gets some height, however brief it was.
   * @param {Float64Array[]} series
   * @param {(sum: number) => number} fullOf
   * @param {Axis} axis
   * @param {number} bottom
   */
  #drawBars(series, fullOf, axis, bottom) {
    const { context } = this.surface;
    const room = this.height - 3;
    const totals = series[0].map((_, pixel) => series.reduce((sum, bins) => sum + bins[pixel], 0));
    const used = new Float64Array(axis.width);
    series.forEach((bins, index) => {
      context.fillStyle = themeColor(SERIES_COLORS[index]);
      for (let pixel = 0; pixel < axis.width; pixel++) {
        if (!bins[pixel]) continue;
        const height = (room * bins[pixel]) / fullOf(totals[pixel]);
        const drawn = Math.min(Math.max(height, index ? 1 : 2), room - used[pixel]);
        used[pixel] += drawn;
        if (drawn > 0) context.fillRect(axis.left + pixel, bottom - used[pixel], 1, drawn);
      }
    });
  }

  /**
   * @param {number} y
   * @returns {Lane | null | undefined}
   */
  laneAt(y) {
    return this.shown[Math.floor(y / this.height)];
  }

  /**
   * @param {Axis} axis
   * @param {{x: number, y: number}} point
   * @returns {import("./tooltip.js").Tip | undefined}
   */
  tipAt(axis, { x, y }) {
    const lane = this.laneAt(y);
    if (!lane) return undefined;
    if (x >= axis.left) return this.#momentTip(lane.thread, axis, x);
    const { thread, busy, queued, waiting } = lane;
    /** @type {[string, string][]} */
    const facts = [["Process", String(thread.pid)]];
    if (thread.cgroup) facts.push(["Cgroup", thread.cgroup]);
    facts.push(this.showsBytes ? ["Allocated", formatBytes(Math.round(busy))]
      : [queued ? "On CPU" : "Running", formatDuration(busy)]);
    if (queued) facts.push(["Queued", formatDuration(queued)]);
    if (waiting) facts.push(["Waiting", formatDuration(waiting)]);
    return { title: thread.label, place: thread.command, facts, hint: "Click to filter by it" };
  }

  /**
   * What a thread mostly did in one pixel's time.
   * @param {import("./recording.js").Thread} thread
   * @param {Axis} axis
   * @param {number} x
   * @returns {import("./tooltip.js").Tip | undefined}
   */
  #momentTip(thread, axis, x) {
    const { code, activities, strings, phaseNames } = this.side.recording;
    const stacks = this.side.recording[this.scene.state.mine ? "ownStacks" : "stacks"];
    const from = axis.from + Math.floor(x - axis.left) * axis.usecPerPixel;
    const [found] = [...sumByActivity(this.stretches, { from, to: from + axis.usecPerPixel })]
      .filter(([id]) => activities.thread[id - 1] === thread.index + 1)
      .sort((a, b) => b[1] - a[1]);
    if (!found) return undefined;
    const row = found[0] - 1;
    const syscall = strings[activities.syscall[row]];
    const waitsOn = strings[activities.waitsOn?.[row] ?? 0];
    const doing = this.showsBytes ? "allocating" : phaseNames[activities.state[row]];
    const { funcs } = stacks[activities.stack[row] - 1];
    // The kernel's frames would fill the tip, so its innermost one stands for them all.
    const shown = funcs.filter((id, depth) => !depth || !code.funcs[id].kind.kernel);
    return {
      title: `${thread.label}: ${doing}${syscall && ` in ${syscall}`}` +
        (waitsOn && ` on ${waitsOn}`),
      place: `mostly, around ${formatInstant(axis.timeAt(x))}`,
      facts: Array.from(shown.subarray(0, FRAMES_IN_TIP), (id, depth) =>
        [depth ? "from" : "in", code.funcs[id].name]),
    };
  }
}

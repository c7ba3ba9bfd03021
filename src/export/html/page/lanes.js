// The bottom of the timeline: a lane for each thread, the busiest first.

import { LABEL_INDENT } from "./axis.js";
import { binStretches, stretchesOf, sumByActivity } from "./bins.js";
import { formatBytes, formatDuration, formatInstant } from "./format.js";
import { themeColor } from "./palette.js";
import { ON_CPU, QUEUED, WAITING, threadMatches } from "./recording.js";

/** @typedef {import("./axis.js").Axis} Axis */

/**
 * @typedef {object} Lane
 * @property {import("./recording.js").Thread} thread
 * @property {number} busy time on a CPU, or bytes allocated
 * @property {number} queued
 * @property {number} waiting
 */

const LANES_AT_FIRST = 8;
const LANE_HEIGHT = 20;
const TALLEST_LANE = 40;
const FRAMES_IN_TIP = 8;

/** The series of a lane from the bottom up: by state, and within that the marked part first. */
const SERIES_COLORS = ["marked", "running", "marked-queued", "queued", "marked-waiting", "waiting"];
const PHASES_UPWARDS = [ON_CPU, QUEUED, WAITING];

/**
 * @param {import("./recording.js").Recording} recording
 * @param {import("./bins.js").Stretches} stretches
 * @returns {Lane[]}
 */
function rankThreads({ threads, activities }, { activity, amount }) {
  const lanes = threads.map((thread) => ({ thread, busy: 0, queued: 0, waiting: 0 }));
  for (let row = 0; row < activity.length; row++) {
    if (!activity[row]) continue;
    const lane = lanes[activities.thread[activity[row] - 1] - 1];
    const phase = activities.state[activity[row] - 1];
    if (phase === WAITING) lane.waiting += amount[row];
    else if (phase === QUEUED) lane.queued += amount[row];
    else lane.busy += amount[row];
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
  /**
   * @param {import("./scene.js").Scene} scene
   * @param {import("./surface.js").Surface} surface
   */
  constructor(scene, surface) {
    this.scene = scene;
    this.surface = surface;
    this.showsBytes = scene.recording.about.mode === "heap";
    this.stretches = stretchesOf(scene.recording);
    this.ranked = rankThreads(scene.recording, this.stretches);
    this.collapses = this.ranked.length > LANES_AT_FIRST;
    this.height = Math.min(TALLEST_LANE, LANE_HEIGHT * Math.ceil(3 / this.ranked.length));
    /** @type {Lane[]} */
    this.shown = [];
  }

  /** The lanes to show: the busiest, always including a selected thread. */
  #choose() {
    const { allThreads, thread } = this.scene.state;
    if (allThreads || !this.collapses) return this.ranked;
    const chosen = this.ranked.filter((lane) => threadMatches(lane.thread, thread));
    const kept = new Set([...new Set([...chosen, ...this.ranked])].slice(0, LANES_AT_FIRST));
    return this.ranked.filter((lane) => kept.has(lane));
  }

  /** @param {Axis} axis */
  draw(axis) {
    const { surface, height } = this;
    this.shown = this.#choose();
    const context = surface.begin(this.shown.length * height);
    const first = Math.floor(surface.top / height);
    const visible = this.shown.slice(first, Math.ceil(surface.bottom / height));
    const series = this.#bin(visible, axis);
    const fullOf = this.#scale(series, axis);

    visible.forEach((lane, index) => {
      const top = (first + index) * height;
      context.globalAlpha = threadMatches(lane.thread, this.scene.state.thread) ? 1 : 0.35;
      this.#drawLabel(lane, axis, top + height / 2);
      const own = series.slice(index * SERIES_COLORS.length, (index + 1) * SERIES_COLORS.length);
      this.#drawBars(own, fullOf, axis, top + height - 1);
    });
  }

  /**
   * @param {Lane[]} lanes
   * @param {Axis} axis
   */
  #bin(lanes, axis) {
    const { marks, recording: { activities: { thread, state } } } = this.scene;
    const places = new Map(lanes.map((lane, index) => [lane.thread.index + 1, index]));
    const seriesOf = new Int32Array(thread.length + 1).fill(-1);
    for (let row = 0; row < thread.length; row++) {
      const place = places.get(thread[row]) ?? -1;
      const series = 2 * PHASES_UPWARDS.indexOf(state[row]) + (marks?.[row + 1] ? 0 : 1);
      seriesOf[row + 1] = place * SERIES_COLORS.length + series;
    }
    return binStretches(this.stretches, axis, seriesOf, lanes.length * SERIES_COLORS.length);
  }

  /**
   * Returns a function from a pixel's sum to the sum that would fill the lane's height.
   * @param {Float64Array[]} series
   * @param {Axis} axis
   * @returns {(sum: number) => number}
   */
  #scale(series, axis) {
    // A thread is always running or waiting; only the jitter of ticks makes its sums differ.
    if (this.scene.recording.about.mode === "wall") return (sum) => sum;
    if (!this.showsBytes) return (sum) => Math.max(sum, axis.usecPerPixel);
    // Heights go by the square root, or one huge block would flatten all the rest.
    const highest = Math.max(...series.map((bins) => Math.max(...bins)));
    return (sum) => Math.max(sum, Math.sqrt(sum * highest));
  }

  /**
   * @param {Lane} lane
   * @param {Axis} axis
   * @param {number} y
   */
  #drawLabel({ thread }, axis, y) {
    const { context } = this.surface;
    const tid = String(thread.tid || thread.pid);
    const tidWidth = context.measureText(tid).width;
    let right = axis.left - 8;
    if (right > LABEL_INDENT + 2.5 * tidWidth && thread.name) {
      right -= tidWidth;
      context.fillStyle = themeColor("faint");
      context.fillText(tid, right, y);
    }
    context.fillStyle = themeColor("text");
    this.surface.label(thread.name || tid, LABEL_INDENT, y, right - LABEL_INDENT - 4);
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
        context.fillRect(axis.left + pixel, bottom - used[pixel], 1, drawn);
      }
    });
  }

  /**
   * @param {number} y
   * @returns {Lane | undefined}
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
    facts.push(this.showsBytes ? ["Allocated", formatBytes(busy)]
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
    const { code, recording: { activities, stacks, strings, phaseNames } } = this.scene;
    const from = axis.from + Math.floor(x - axis.left) * axis.usecPerPixel;
    const [found] = [...sumByActivity(this.stretches, { from, to: from + axis.usecPerPixel })]
      .filter(([id]) => activities.thread[id - 1] === thread.index + 1)
      .sort((a, b) => b[1] - a[1]);
    if (!found) return undefined;
    const row = found[0] - 1;
    const syscall = strings[activities.syscall[row]];
    const doing = this.showsBytes ? "allocating" : phaseNames[activities.state[row]];
    const { funcs } = stacks[activities.stack[row] - 1];
    // The kernel's frames would fill the tip, so its innermost one stands for them all.
    const shown = funcs.filter((id, depth) => !depth || !code.funcs[id].kind.kernel);
    return {
      title: `${thread.label}: ${doing}${syscall && ` in ${syscall}`}`,
      place: `mostly, around ${formatInstant(axis.timeAt(x))}`,
      facts: Array.from(shown.subarray(0, FRAMES_IN_TIP), (id, depth) =>
        [depth ? "from" : "in", code.funcs[id].name]),
    };
  }
}

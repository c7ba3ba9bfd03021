// The top of the timeline: the ruler, and a track for each curve of memory or of tasks.

import { LABEL_INDENT } from "./axis.js";
import { jumpsOf, peakOf, valueAt } from "./curve.js";
import { formatAverage, formatBytes, formatInstant, formatRange } from "./format.js";
import { themeColor } from "./palette.js";
import { Memo } from "./scene.js";

/** @typedef {import("./axis.js").Axis} Axis */
/** @typedef {import("./curve.js").Curve} Curve */
/** @typedef {import("./curve.js").Jump} Jump */

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {import("./unpack.js").Metric} metric the one that explains its jumps
 * @property {{name: string, color: string, curve: Curve}[]} layers each includes those after it
 * @property {number} highest
 * @property {(value: number) => string} format
 * @property {Jump[]} jumps
 */

const RULER_HEIGHT = 22;
const TRACK_HEIGHT = 62;
const MARKER_ROOM = 11;
const JUMP_REACH = 7;
const SMALLEST_JUMP_SHARE = 0.02;

/**
 * @param {import("./recording.js").Recording} recording
 * @returns {Track}
 */
function heapTrack({ heap: { total }, bounds }) {
  const highest = peakOf(total, bounds).value;
  const jumps = jumpsOf(total, highest * SMALLEST_JUMP_SHARE)
    .filter((it) => it.from >= bounds.from);
  const layers = [{ name: "heap", color: "heap", curve: total }];
  return { name: "Heap", metric: "alloc", layers, highest, format: formatBytes, jumps };
}

/**
 * Its jumps are those of `sprof report`.
 * @param {import("./recording.js").Recording} recording
 * @returns {Track}
 */
function residentTrack({ levels: { time, anonymous, file, shared }, jumps, threads, bounds }) {
  const withShared = anonymous.map((bytes, row) => bytes + shared[row]);
  const total = { time, value: withShared.map((bytes, row) => bytes + file[row]) };
  const highest = peakOf(total, bounds).value;
  const layers = [
    { name: "file-backed", color: "file", curve: total },
    { name: "shared", color: "shared", curve: { time, value: withShared } },
    { name: "anonymous", color: "anonymous", curve: { time, value: anonymous } },
  ].filter(({ name }) => name !== "shared" || shared.some(Boolean));
  const large = Array.from(jumps.bytes, (bytes, row) => {
    const cause = threads[jumps.thread[row] - 1].label;
    return { from: jumps.from[row], to: jumps.to[row], bytes, cause };
  }).filter((jump) => jump.bytes >= highest * SMALLEST_JUMP_SHARE).sort((a, b) => a.from - b.from);
  return { name: "Resident", metric: "rss", layers, highest, format: formatBytes, jumps: large };
}

/**
 * The mean number of tasks in each window.
 * @param {import("./recording.js").Recording} tasks
 * @param {Uint8Array} [marks] only those of these activities
 * @returns {Curve}
 */
function taskCurve({ spans: { start, length, activity, usec } }, marks) {
  /** @type {Map<number, number>} */
  const changes = new Map();
  for (let row = 0; row < start.length; row++) {
    if (!length[row] || (marks && !marks[activity[row]])) continue;
    const [end, count] = [start[row] + length[row], usec[row] / length[row]];
    changes.set(start[row], (changes.get(start[row]) ?? 0) + count);
    changes.set(end, (changes.get(end) ?? 0) - count);
  }
  const time = Float64Array.from(changes.keys()).sort();
  let sum = 0;
  // Rounding leaves a trace where there is none.
  const value = time.map((it) => ((sum += changes.get(it) ?? 0) < 1e-6 ? 0 : sum));
  return { time, value };
}

/**
 * @param {import("./recording.js").Recording} tasks
 * @returns {Track}
 */
function taskTrack(tasks) {
  const curve = taskCurve(tasks);
  const layers = [{ name: `${tasks.about.taskKind}s`, color: "tasks", curve }];
  const highest = curve.value.reduce((most, it) => Math.max(most, it), 0);
  return { name: "Tasks", metric: "tasks", layers, highest, format: formatAverage, jumps: [] };
}

export class Tracks {
  #markedHeap = new Memo();
  #markedTasks = new Memo();

  /**
   * @param {import("./side.js").Side} side
   * @param {import("./surface.js").Surface} surface
   */
  constructor(side, surface) {
    const { recording } = side;
    this.side = side;
    this.surface = surface;
    /** @type {Track[]} */
    this.tracks = [];
    if (recording.tasks?.spans.start.length) this.tracks.push(taskTrack(recording.tasks));
    if (recording.heap.total.time.length) this.tracks.push(heapTrack(recording));
    if (recording.levels.time.length) this.tracks.push(residentTrack(recording));
  }

  /** @param {Axis} axis */
  draw(axis) {
    const context = this.surface.begin(RULER_HEIGHT + this.tracks.length * TRACK_HEIGHT);
    for (const tick of axis.ticks()) {
      const x = Math.round(axis.xOf(tick));
      const text = formatInstant(tick);
      context.fillStyle = themeColor("rule");
      context.fillRect(x, 5, 1, this.surface.bottom);
      context.fillStyle = themeColor("faint");
      if (x + context.measureText(text).width + 4 < this.surface.width) {
        context.fillText(text, x + 4, RULER_HEIGHT / 2 + 1);
      }
    }
    this.tracks.forEach((track, index) =>
      this.#drawTrack(track, axis, RULER_HEIGHT + index * TRACK_HEIGHT));
  }

  /**
   * @param {Track} track
   * @param {Axis} axis
   * @param {number} top
   */
  #drawTrack(track, axis, top) {
    const { context } = this.surface;
    const bottom = top + TRACK_HEIGHT - 4;
    const scale = (bottom - top - MARKER_ROOM) / track.highest;
    const room = axis.left - LABEL_INDENT - 4;
    context.fillStyle = themeColor("text");
    this.surface.label(track.name, LABEL_INDENT, bottom - 28, room);
    context.fillStyle = themeColor("faint");
    this.surface.label(`≤ ${track.format(track.highest)}`, LABEL_INDENT, bottom - 12, room);

    for (const { color, curve } of track.layers) this.#fillCurve(curve, color, axis, bottom, scale);
    const { marks, taskMarks, recording: { heap, growth, tasks } } = this.side;
    if (tasks && taskMarks && track.metric === "tasks") {
      const curve = this.#markedTasks.of([taskMarks], () => taskCurve(tasks, taskMarks));
      this.#fillCurve(curve, "marked", axis, bottom, scale);
    } else if (marks && track.metric === "alloc") {
      const curve = this.#markedHeap.of([marks], () =>
        heap.curve((row) => marks[heap.blocks.activity[row]] === 1));
      this.#fillCurve(curve, "marked", axis, bottom, scale);
    } else if (marks) {
      const xs = growth.time.filter((_, row) => marks[growth.activity[row]])
        .map((time) => Math.floor(axis.xOf(time))).filter((x) => x >= axis.left);
      context.fillStyle = themeColor("marked");
      for (const x of new Set(xs)) context.fillRect(x - 1, bottom - 6, 2, 6);
    }

    context.fillStyle = themeColor("faint");
    for (const jump of track.jumps) this.#drawJump(jump, axis, top + MARKER_ROOM - 3);
  }

  /**
   * A bar as long as the jump took, under an arrowhead.
   * @param {Jump} jump
   * @param {Axis} axis
   * @param {number} y
   */
  #drawJump({ from, to }, axis, y) {
    if (to <= axis.from || from >= axis.to) return;
    const { context } = this.surface;
    const left = axis.xOf(Math.max(from, axis.from));
    const right = axis.xOf(Math.min(to, axis.to));
    context.fillRect(left, y - 1, Math.max(0, right - left - 2), 1);
    context.fill(new Path2D(`M${(left + right) / 2} ${y - 7} l4 7 h-8 z`));
  }

  /**
   * Each pixel shows the highest value in its time, so that no spike is lost.
   * @param {Curve} curve
   * @param {string} color
   * @param {Axis} axis
   * @param {number} bottom
   * @param {number} scale
   */
  #fillCurve(curve, color, axis, bottom, scale) {
    const { context } = this.surface;
    context.fillStyle = themeColor(color);
    for (let pixel = 0; pixel < axis.width; pixel++) {
      const from = axis.from + pixel * axis.usecPerPixel;
      const { value } = peakOf(curve, { from, to: from + axis.usecPerPixel });
      if (value) context.fillRect(axis.left + pixel, bottom, 1, -Math.max(1, value * scale));
    }
  }

  /** @param {number} y */
  #trackAt(y) {
    return y < RULER_HEIGHT ? undefined : this.tracks.at((y - RULER_HEIGHT) / TRACK_HEIGHT);
  }

  /**
   * The jump nearest to a point, if one is near, and the metric that shows its cause.
   * @param {Axis} axis
   * @param {{x: number, y: number}} point
   */
  jumpAt(axis, { x, y }) {
    const track = this.#trackAt(y);
    const distance = (/** @type {Jump} */ jump) =>
      Math.max(0, axis.xOf(jump.from) - x, x - axis.xOf(jump.to));
    const [jump] = (track?.jumps ?? []).filter((it) => distance(it) <= JUMP_REACH)
      .sort((a, b) => distance(a) - distance(b));
    return track && jump && x >= axis.left ? { metric: track.metric, jump } : undefined;
  }

  /**
   * The first jump after this time, or else the first of all. The metric chooses the track.
   * @param {number} time
   */
  jumpAfter(time) {
    const track = this.tracks.filter(({ metric }) => metric !== "tasks")
      .at(this.side.scene.state.metric === "rss" ? -1 : 0);
    const jump = track?.jumps.find((it) => it.from > time) ?? track?.jumps[0];
    return track && jump && { metric: track.metric, jump };
  }

  /**
   * @param {Axis} axis
   * @param {{x: number, y: number}} point
   * @returns {import("./tooltip.js").Tip | undefined}
   */
  tipAt(axis, point) {
    const track = this.#trackAt(point.y);
    if (!track || point.x < axis.left) return undefined;
    const jump = this.jumpAt(axis, point)?.jump;
    if (jump) {
      return { title: `${track.name} grew by ${formatBytes(jump.bytes)}`, place: formatRange(jump),
        facts: jump.cause ? [["Thread", jump.cause]] : [],
        hint: "Click for the stacks that caused it" };
    }
    const time = axis.timeAt(point.x);
    const values = track.layers.map((layer) => valueAt(layer.curve, time));
    /** @type {[string, string][]} */
    const parts = track.layers.map((layer, index) =>
      [layer.name, formatBytes(values[index] - (values[index + 1] ?? 0))]);
    return { title: `${track.name} ${track.format(values[0])}`, place: `at ${formatInstant(time)}`,
      facts: parts.length > 1 ? parts : [] };
  }
}

// What each stack cost under a filter. The rules are those of analysis/view.c, so that the page and
// `sprof report` give the same numbers.

import { addLastingGrowth } from "./lasting.js";
import { PHASES, QUEUED, STATES, WAITING, threadMatches } from "./recording.js";

/** @typedef {import("./recording.js").Recording} Recording */
/** @typedef {import("./recording.js").Range} Range */

/**
 * @typedef {object} Filter
 * @property {import("./unpack.js").Metric} metric
 * @property {Range | null} range
 * @property {Range | null} baselineRange
 * @property {string} thread
 * @property {string} state
 * @property {boolean} split
 * @property {boolean} mine
 * @property {boolean} rates amounts are divided by the seconds that each recording covers
 */

/**
 * @typedef {object} Totals
 * @property {Float64Array} amounts by activity id
 * @property {Float64Array} samples by activity id
 * @property {Float64Array} variances by activity id, of amounts of the heap
 * @property {Range} [rounded] what was counted, if windows did not end where the range does
 * @property {number} [peakTime]
 */

/** Windows end slightly after round times, so an overlap under 1/20 is ignored. */
const MIN_OVERLAP_DIVISOR = 20;
const NOISE_DEVIATIONS = 3;

export class Cost {
  /** Microseconds or bytes. */
  amount = 0;
  samples = 0;
  /** The parts of the amount that were spent waiting, and queued for a CPU. */
  waiting = 0;
  queued = 0;
  /** The amount in the baseline. */
  before = 0;
  /** Of the change, for the heap. That of samples follows from their amounts. */
  variance = 0;

  /** @param {Cost} other */
  add(other) {
    this.amount += other.amount;
    this.samples += other.samples;
    this.waiting += other.waiting;
    this.queued += other.queued;
    if (!other.before && !other.variance) return;
    this.before += other.before;
    this.variance += other.variance;
  }

  /** The width in a flame graph. The baseline adds to it, so that removed code still shows. */
  get weight() {
    return this.amount + this.before;
  }

  get change() {
    return this.amount - this.before;
  }
}

/**
 * A stack's cost; with threads split, in the thread that `root` stands for. `idle` is the part
 * of its waiting that is of threads which only idled, and `waits` are the rows of its activities
 * that say what they wait on.
 * @typedef {import("./code.js").Stack &
 *   {root: number, cost: Cost, idle: number, waits: number[] | null}} Entry
 */

/**
 * What was counted of one recording.
 * @typedef {object} Counted
 * @property {Recording} recording that of the tasks, if they are the metric
 * @property {Float64Array} amounts by activity id, before any filter but the range
 * @property {number} length of time
 * @property {number} scale that its amounts were multiplied by
 * @property {number} interval the mean time that a sample stands for; 0 with no baseline
 * @property {Range} [rounded]
 * @property {number} [peakTime]
 */

/**
 * @typedef {object} Measurement
 * @property {Entry[]} entries
 * @property {Cost} total
 * @property {Counted[]} sides the profile, and then any baseline
 */

/** @param {import("./unpack.js").Metric} metric */
export function isTime(metric) {
  return metric === "samples" || metric === "tasks";
}

/**
 * Whether a window counts: it does unless its overlap with the range is negligible.
 * @param {number} start
 * @param {number} length
 * @param {Range} range
 */
export function hasWindow(start, length, { from, to }) {
  const overlap = Math.min(start + length, to) - Math.max(start, from);
  return overlap > 0 && overlap >= Math.floor(Math.min(length, to - from) / MIN_OVERLAP_DIVISOR);
}

/**
 * How many samples count, of a span that reaches beyond the range: the timed ones whose instants
 * are in it, or all of a window if that counts.
 * @param {Recording["spans"]} spans
 * @param {number} row
 * @param {Range} range
 */
function samplesAtEdge({ start, length, samples, timed }, row, { from, to }) {
  if (timed[row]) {
    const interval = length[row] / samples[row];
    return Math.min(samples[row], Math.ceil((to - start[row]) / interval)) -
      Math.max(0, Math.ceil((from - start[row]) / interval));
  }
  return hasWindow(start[row], length[row], { from, to }) ? samples[row] : 0;
}

/**
 * Counts the spans that lie within the range, and returns the rows of those that lie across an
 * edge of it. This loop decides how fast a drag is.
 * @param {Totals} totals
 * @param {Recording["spans"]} spans
 * @param {Range} range
 */
function addSpansWithin({ amounts, samples: counts }, spans, { from, to }) {
  const { start, length, activity, usec, samples } = spans;
  const across = [];
  for (let row = 0; row < start.length; row++) {
    const end = start[row] + length[row];
    if (start[row] >= from && end <= to) {
      amounts[activity[row]] += usec[row];
      counts[activity[row]] += samples[row];
    } else if (end > from && start[row] < to) {
      across.push(row);
    }
  }
  return across;
}

/**
 * @param {Totals} totals
 * @param {Recording} recording
 * @param {Range} range
 */
function addSamples(totals, { spans, extent }, range) {
  const { start, length, activity, usec, samples, timed } = spans;
  for (const row of addSpansWithin(totals, spans, range)) {
    const taken = samplesAtEdge(spans, row, range);
    totals.amounts[activity[row]] += (taken * usec[row]) / samples[row];
    totals.samples[activity[row]] += taken;
    if (timed[row]) continue;
    // The range grows to cover a window that counts, and shrinks to exclude one that does not.
    const end = start[row] + length[row];
    totals.rounded ??= { from: range.from, to: Math.min(range.to, extent.to) };
    if (start[row] < range.from) totals.rounded.from = taken ? start[row] : end;
    if (end > range.to) totals.rounded.to = taken ? end : start[row];
  }
}

/**
 * @param {Totals} totals
 * @param {{activity: Float64Array, bytes: Float64Array, size?: Float64Array}} table
 * @param {(row: number) => boolean} counts
 */
function addBytes({ amounts, variances }, { activity, bytes, size }, counts) {
  for (let row = 0; row < bytes.length; row++) {
    if (!counts(row)) continue;
    amounts[activity[row]] += bytes[row];
    if (size) variances[activity[row]] += bytes[row] * Math.max(bytes[row] - size[row], 0);
  }
}

/**
 * @param {Recording} recording
 * @param {Filter} filter
 */
function totalsByActivity(recording, filter) {
  const { growth, changes, heap, leaks, bounds, extent } = recording;
  const { start, end, carried, atExit } = heap.blocks;
  const range = filter.range ?? bounds;
  const { from, to } = range;
  const size = recording.activities.stack.length + 1;
  /** @type {Totals} */
  const totals = { amounts: new Float64Array(size), samples: new Float64Array(size),
    variances: new Float64Array(isTime(filter.metric) ? 0 : size) };

  if (isTime(filter.metric)) {
    addSamples(totals, recording, range);
    if (!filter.range && recording.about.rounded) totals.rounded = extent;
  } else if (filter.metric === "rss" && changes) {
    const kept = flagThreads(recording, recording, filter.thread);
    addLastingGrowth(totals.amounts, changes, range,
      (activity) => kept[recording.activities.thread[activity - 1] - 1]);
  } else if (filter.metric === "rss") {
    addBytes(totals, growth, (row) => growth.time[row] >= from && growth.time[row] < to);
  } else if (filter.metric === "alloc") {
    addBytes(totals, heap.blocks, (row) => !carried[row] && start[row] >= from && start[row] < to);
  } else if (filter.metric === "leaked") {
    if (leaks) addBytes(totals, leaks, (row) => leaks.time[row] >= from && leaks.time[row] < to);
  } else if (filter.metric === "live") {
    const toTheEnd = to >= extent.to && bounds.to > extent.to;
    addBytes(totals, heap.blocks, (row) =>
      start[row] < to && (end[row] >= to || (toTheEnd && atExit[row] === 1)));
  } else {
    const times = heap.peakTimes(range);
    if (times.length === 1) totals.peakTime = times[0];
    addBytes(totals, heap.blocks, (row) => {
      const instant = times[heap.blocks.recording[row]];
      return start[row] <= instant && instant < end[row];
    });
  }
  return totals;
}

/**
 * @param {Float64Array} amounts
 * @param {Float64Array} samples
 */
function meanInterval(amounts, samples) {
  const [usec, count] = [amounts, samples].map((all) => all.reduce((sum, it) => sum + it, 0));
  return count && usec / count;
}

/**
 * @param {Recording} recording
 * @param {Range | null} range
 */
function lengthOf({ about, extent }, range) {
  return Math.max(range ? Math.min(range.to, extent.to) - range.from : about.covered, 1);
}

/**
 * A flag for each thread of what is measured. Tasks are in no thread, so they go by process.
 * @param {Recording} whole
 * @param {Recording} measured
 * @param {string} wanted
 */
function flagThreads(whole, measured, wanted) {
  const flags = whole.threads.map((it) => threadMatches(it, wanted));
  if (measured === whole) return flags;
  const pids = new Set(whole.threads.filter(({ index }) => flags[index]).map(({ pid }) => pid));
  return measured.threads.map(({ pid }) => !wanted || pids.has(pid));
}

/**
 * @param {Recording} whole
 * @param {Filter} filter
 * @param {boolean} isBaseline
 */
function measureRecording(whole, filter, isBaseline) {
  const recording = (filter.metric === "tasks" && whole.tasks) || whole;
  const { amounts, samples, variances, rounded, peakTime } = totalsByActivity(recording, filter);
  const { activities: { thread, stack, state, waitsOn }, threads } = recording;
  const stacks = filter.mine ? recording.ownStacks : recording.stacks;
  const length = lengthOf(recording, filter.range && (rounded ?? filter.range));
  const scale = filter.rates ? 1e6 / length : 1;
  const keepsVariance = variances.length > 0 && recording.code.compares;
  const keptThreads = flagThreads(whole, recording, filter.thread);
  const keptStates = PHASES.map((phase) => STATES.get(filter.state)?.includes(phase) ?? true);
  /** @type {Entry[]} */
  const entries = [];
  /** @type {Entry | undefined} */
  let entry;
  for (let row = 0; row < stack.length; row++) {
    const amount = amounts[row + 1] * scale;
    if (!amount || !keptThreads[thread[row] - 1] || !keptStates[state[row]]) continue;
    const { frames, funcs, ownFrame, leaf } = stacks[stack[row] - 1];
    const root = filter.split ? threads[thread[row] - 1].root.id : -1;
    if (entry?.frames !== frames || entry.root !== root) {
      entry = { frames, funcs, ownFrame, leaf, root, cost: new Cost(), idle: 0, waits: null };
      entries.push(entry);
    }
    if (keepsVariance) entry.cost.variance += variances[row + 1] * scale * scale;
    if (isBaseline) {
      entry.cost.before += amount;
    } else {
      entry.cost.amount += amount;
      entry.cost.samples += samples[row + 1];
      if (state[row] === WAITING) entry.cost.waiting += amount;
      if (state[row] === WAITING && threads[thread[row] - 1].idle) entry.idle += amount;
      if (state[row] === QUEUED) entry.cost.queued += amount;
      if (waitsOn?.[row]) (entry.waits ??= []).push(row);
    }
  }
  const interval = recording.code.compares ? meanInterval(amounts, samples) : 0;
  return { entries, counted: { recording, amounts, length, scale, interval, rounded, peakTime } };
}

/** @param {Entry[]} entries */
export function costOf(entries) {
  const total = new Cost();
  for (const entry of entries) total.add(entry.cost);
  return total;
}

/**
 * @param {import("./recording.js").Profile} profile
 * @param {Filter} filter
 * @returns {Measurement}
 */
export function measure({ current, baseline }, filter) {
  const parts = [measureRecording(current, filter, false)];
  if (baseline) {
    parts.push(measureRecording(baseline, { ...filter, range: filter.baselineRange }, true));
  }
  const entries = baseline ? parts[0].entries.concat(parts[1].entries) : parts[0].entries;
  return { entries, total: costOf(entries), sides: parts.map((part) => part.counted) };
}

/**
 * Whether chance explains the change, by the rules of analysis/comparison.c.
 * @param {Cost} cost
 * @param {Counted[]} sides
 * @param {boolean} isWallTime
 */
export function isNoise(cost, sides, isWallTime) {
  let { variance } = cost;
  sides.forEach(({ recording: { about }, length, scale, interval }, side) => {
    const amount = side ? cost.before : cost.amount;
    const alike = isWallTime ? Math.max(amount / scale / length, about.samplesPerRead ?? 1) : 1;
    variance += amount * interval * scale * alike;
  });
  return Math.abs(cost.change) <= NOISE_DEVIATIONS * Math.sqrt(variance);
}

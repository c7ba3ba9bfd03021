// An amount of memory over time, and the jumps in it.

/**
 * Each value holds from its time until the next.
 * @typedef {{time: Float64Array, value: Float64Array}} Curve
 */

/** @typedef {import("./recording.js").Range & {bytes: number, cause?: string}} Jump */

const JUMP_PAUSE_USEC = 50000;
const STEP_RATIO = 16;

/**
 * The index of the step that holds at this time, or -1 before the first.
 * @param {Curve} curve
 * @param {number} time
 */
function stepAt(curve, time) {
  let low = 0;
  for (let high = curve.time.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (curve.time[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/**
 * @param {Curve} curve
 * @param {number} time
 */
export function valueAt(curve, time) {
  return curve.value[stepAt(curve, time)] ?? 0;
}

/**
 * The highest value in the range, and the first instant that has it.
 * @param {Curve} curve
 * @param {import("./recording.js").Range} range
 */
export function peakOf(curve, { from, to }) {
  const peak = { time: from, value: valueAt(curve, from) };
  for (let step = stepAt(curve, from) + 1; curve.time[step] < to; step++) {
    if (curve.value[step] <= peak.value) continue;
    peak.time = curve.time[step];
    peak.value = curve.value[step];
  }
  return peak;
}

/**
 * A jump lasts while the curve reaches new highs in steps of a similar size, so slow steady
 * growth is not counted into it.
 * @param {Curve} curve
 * @param {number} smallest in bytes
 */
export function jumpsOf({ time, value }, smallest) {
  /** @type {Jump[]} */
  const jumps = [];
  for (let first = 0; first < time.length; first++) {
    const low = value[first - 1] ?? 0;
    let largest = value[first] - low;
    if (largest <= 0) continue;
    let top = first;
    for (let step = first + 1; time[step] - time[top] <= JUMP_PAUSE_USEC; step++) {
      const rise = value[step] - value[step - 1];
      if (rise > largest * STEP_RATIO) break;
      if (value[step] <= value[top] || rise < largest / STEP_RATIO) continue;
      largest = Math.max(largest, rise);
      top = step;
    }
    const bytes = value[top] - low;
    if (bytes >= smallest) jumps.push({ from: time[first], to: time[top] + 1, bytes });
    first = top;
  }
  return jumps;
}

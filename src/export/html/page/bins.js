// Sums what threads did into one bin for each pixel of the timeline.

/**
 * Stretches of time with an amount spread evenly over each.
 * @typedef {import("./unpack.js").Table<"start" | "length" | "activity" | "amount">} Stretches
 */

/**
 * What the lanes show: samples, or in a heap recording the bytes that were allocated.
 * @param {import("./recording.js").Recording} recording
 * @returns {Stretches}
 */
export function stretchesOf({ about, spans, heap: { blocks } }) {
  if (about.mode !== "heap") return { ...spans, amount: spans.usec };
  const amount = blocks.bytes.map((bytes, row) => (blocks.carried[row] ? 0 : bytes));
  return { ...blocks, length: new Float64Array(amount.length), amount };
}

/**
 * @param {Stretches} stretches
 * @param {import("./recording.js").Range} range
 */
export function sumByActivity({ start, length, activity, amount }, { from, to }) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (let row = 0; row < start.length; row++) {
    const usec = Math.max(length[row], 1);
    if (start[row] >= to || start[row] + usec <= from || !amount[row]) continue;
    const overlap = Math.min(start[row] + usec, to) - Math.max(start[row], from);
    sums.set(activity[row], (sums.get(activity[row]) ?? 0) + (amount[row] * overlap) / usec);
  }
  return sums;
}

/**
 * @param {Stretches} stretches
 * @param {import("./axis.js").Axis} axis
 * @param {Int32Array} seriesOf by activity id; negative to leave it out
 * @param {number} count of series
 */
export function binStretches({ start, length, activity, amount }, axis, seriesOf, count) {
  const { from, usecPerPixel, width } = axis;
  const sums = Array.from({ length: count }, () => new Float64Array(width + 1));
  // Whole bins are filled at the end, from the changes of rate, so a long stretch costs no more.
  const rateChanges = sums.map(() => new Float64Array(width + 1));
  for (let row = 0; row < start.length; row++) {
    const series = seriesOf[activity[row]];
    const x = (start[row] - from) / usecPerPixel;
    const pixels = Math.max(length[row], 1) / usecPerPixel;
    const left = Math.max(x, 0);
    const right = Math.min(x + pixels, width);
    if (series < 0 || left >= right) continue;
    const rate = amount[row] / pixels;
    const first = Math.floor(left);
    const last = Math.floor(right);
    if (first === last) {
      sums[series][first] += rate * (right - left);
      continue;
    }
    sums[series][first] += rate * (first + 1 - left);
    sums[series][last] += rate * (right - last);
    rateChanges[series][first + 1] += rate;
    rateChanges[series][last] -= rate;
  }
  sums.forEach((bins, series) => {
    for (let pixel = 0, rate = 0; pixel < width; pixel++) {
      rate += rateChanges[series][pixel];
      if (rate > 1e-6) bins[pixel] += rate;
    }
  });
  return sums;
}

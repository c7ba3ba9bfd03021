// The growth of resident memory that stays. The rules are those of analysis/lasting_growth.c.

/**
 * @typedef {"time" | "activity" | "bytes" | "released" | "age" | "cause"} ChangeColumn
 * @typedef {Record<ChangeColumn, Float64Array>} Changes
 */

class Cause {
  /** @type {Map<number, number>} bytes by activity */
  held = new Map();
  /** @type {[number, number][]} times and bytes */
  touches = [];
  /** @type {[number, number][]} the starts and ends of the lives of pages that were released */
  edges = [];
  firstRelease = Infinity;

  /** What it has held at one time and given back, as far as it has touched that much again. */
  get allowance() {
    let passing = 0, most = 0;
    for (const [, bytes] of this.edges.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      most = Math.max(most, passing += bytes);
    }
    const again = this.touches.filter(([time]) => time >= this.firstRelease);
    return Math.min(most, again.reduce((sum, [, bytes]) => sum + bytes, 0));
  }

  /** @param {Float64Array} amounts */
  addTo(amounts) {
    const held = [...this.held.values()];
    const stayed = held.reduce((sum, it) => sum + it, 0) - this.allowance;
    const whole = held.reduce((sum, it) => sum + Math.max(it, 0), 0);
    for (const [activity, bytes] of this.held) {
      if (stayed > 0 && bytes > 0) amounts[activity] += Math.floor(bytes * (stayed / whole));
    }
  }
}

/**
 * @param {Float64Array} amounts by activity id
 * @param {Changes} changes
 * @param {import("./recording.js").Range} range
 * @param {(activity: number) => boolean} counts
 */
export function addLastingGrowth(amounts, changes, { from, to }, counts) {
  /** @type {Map<number, Cause>} */
  const causes = new Map();
  changes.time.forEach((time, row) => {
    const touched = time - changes.age[row];
    const [activity, bytes] = [changes.activity[row], changes.bytes[row]];
    if (touched < from || time >= to || !counts(activity)) return;
    const cause = causes.get(changes.cause[row]) ?? new Cause();
    causes.set(changes.cause[row], cause);
    const released = changes.released[row] === 1;
    cause.held.set(activity, (cause.held.get(activity) ?? 0) + (released ? -bytes : bytes));
    if (released) {
      cause.edges.push([touched, bytes], [time, -bytes]);
      cause.firstRelease = Math.min(cause.firstRelease, time);
    } else {
      cause.touches.push([time, bytes]);
    }
  });
  for (const cause of causes.values()) cause.addTo(amounts);
}

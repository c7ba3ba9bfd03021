// Costs by function and by line. A stack counts once for each, however it recurses.

import { LEAF_NATIVE } from "./code.js";
import { Cost } from "./measure.js";

/** @typedef {import("./measure.js").Entry} Entry */
/** @typedef {import("./code.js").Code} Code */
/** @typedef {import("./code.js").Func} Func */

/**
 * @template Subject
 * @typedef {{subject: Subject, self: Cost, total: Cost, lastEntry?: Entry}} Sum
 */

/**
 * @template Subject
 * @param {Subject} subject
 * @returns {Sum<Subject>}
 */
function emptySum(subject) {
  return { subject, self: new Cost(), total: new Cost(), lastEntry: undefined };
}

/**
 * @param {Sum<unknown>} sum
 * @param {Entry} entry
 * @param {number} position in its stack
 */
function charge(sum, entry, position) {
  if (position === 0) sum.self.add(entry.cost);
  if (sum.lastEntry !== entry) sum.total.add(entry.cost);
  sum.lastEntry = entry;
}

/**
 * By function id.
 * @param {Code} code
 * @param {Entry[]} entries
 */
export function sumFunctions(code, entries) {
  const sums = code.funcs.map(emptySum);
  for (const entry of entries) {
    const { funcs } = entry;
    for (let at = 0; at < funcs.length; at++) charge(sums[funcs[at]], entry, at);
  }
  return sums;
}

/** @typedef {Sum<number> & {native: number, builtIn: number}} LineSum */

/**
 * @param {Map<number, LineSum>} sums
 * @param {number} key
 */
function sumAt(sums, key) {
  let sum = sums.get(key);
  if (!sum) sums.set(key, (sum = Object.assign(emptySum(key), { native: 0, builtIn: 0 })));
  return sum;
}

/**
 * @param {LineSum} sum
 * @param {Entry} entry
 * @param {number} position in its stack
 */
function chargeLine(sum, entry, position) {
  if (entry.leaf && sum.lastEntry !== entry) {
    sum[entry.leaf === LEAF_NATIVE ? "native" : "builtIn"] += entry.cost.amount;
  }
  charge(sum, entry, position);
}

/**
 * A function's callers, callees and lines, each with the heaviest first.
 * @param {Code} code
 * @param {Entry[]} entries
 * @param {Func} func
 * @param {boolean} allLines of the function, even if `func` stands for only one
 */
export function sumNeighbours(code, entries, func, allLines) {
  /** @type {Map<number, LineSum>[]} */
  const [callers, callees, lines] = [new Map(), new Map(), new Map()];
  const parts = allLines ? code.funcs.filter((it) => it.wholeName === func.wholeName) : [func];
  for (const { id } of parts) {
    for (const entry of entries) {
      const { funcs, frames } = entry;
      for (let at = funcs.indexOf(id); at >= 0; at = funcs.indexOf(id, at + 1)) {
        const { line } = code.frames[frames[at]];
        if (line) chargeLine(sumAt(lines, line), entry, at);
        if (id !== func.id) continue;
        if (at + 1 < funcs.length) charge(sumAt(callers, funcs[at + 1]), entry, at);
        if (at > 0) charge(sumAt(callees, funcs[at - 1]), entry, at);
      }
    }
  }
  /** @param {Map<number, LineSum>} sums */
  const ranked = (sums) => [...sums.values()].sort((a, b) => b.total.weight - a.total.weight);
  return { callers: ranked(callers), callees: ranked(callees), lines: ranked(lines) };
}

/**
 * @param {import("./code.js").Stack} stack
 * @param {Uint8Array} flags by function id
 */
export function stackHasAny({ funcs }, flags) {
  for (let at = 0; at < funcs.length; at++) {
    if (flags[funcs[at]]) return true;
  }
  return false;
}

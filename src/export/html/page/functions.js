// Costs by function and by line. A stack counts once for each, however it recurses.

import { LEAF_BUILT_IN, LEAF_NATIVE } from "./code.js";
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

/**
 * @template {Sum<unknown>} Item
 * @param {Map<number, Item>} sums
 */
function heaviestFirst(sums) {
  return [...sums.values()].sort((a, b) => b.total.weight - a.total.weight);
}

/**
 * A function's callers and callees, each with the heaviest first.
 * @param {Entry[]} entries
 * @param {Func} func
 */
export function sumNeighbours(entries, func) {
  /** @type {Map<number, Sum<number>>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @type {(sums: Map<number, Sum<number>>, key: number) => Sum<number>} */
  const sumOf = (sums, key) => {
    const sum = sums.get(key) ?? emptySum(key);
    sums.set(key, sum);
    return sum;
  };
  for (const entry of entries) {
    const { funcs } = entry;
    for (let at = funcs.indexOf(func.id); at >= 0; at = funcs.indexOf(func.id, at + 1)) {
      if (at + 1 < funcs.length) charge(sumOf(callers, funcs[at + 1]), entry, at);
      if (at > 0) charge(sumOf(callees, funcs[at - 1]), entry, at);
    }
  }
  return { callers: heaviestFirst(callers), callees: heaviestFirst(callees) };
}

/** @typedef {Sum<number> & {native: number, builtIn: number}} LineSum */

/**
 * A function's lines, the heaviest first.
 * @param {Code} code
 * @param {Entry[]} entries
 * @param {Func} func
 * @param {boolean} whole all lines of the function, even if `func` stands for one
 */
export function sumLines(code, entries, func, whole) {
  const parts = whole ? code.funcs.filter((it) => it.wholeName === func.wholeName) : [func];
  /** @type {Map<number, LineSum>} */
  const sums = new Map();
  /** @type {(entry: Entry, at: number) => void} */
  const add = (entry, at) => {
    const { line } = code.frames[entry.frames[at]];
    if (!line) return;
    let sum = sums.get(line);
    if (!sum) sums.set(line, (sum = Object.assign(emptySum(line), { native: 0, builtIn: 0 })));
    if (sum.lastEntry !== entry && entry.leaf === LEAF_NATIVE) sum.native += entry.cost.amount;
    if (sum.lastEntry !== entry && entry.leaf === LEAF_BUILT_IN) sum.builtIn += entry.cost.amount;
    charge(sum, entry, at);
  };
  for (const { id } of parts) {
    for (const entry of entries) {
      const { funcs } = entry;
      for (let at = funcs.indexOf(id); at >= 0; at = funcs.indexOf(id, at + 1)) add(entry, at);
    }
  }
  return heaviestFirst(sums);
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

// Costs by function and by line. A stack counts once for each, however it recurses.

import { THREAD } from "./code.js";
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
 * A function's callers, callees and lines, each with the heaviest first.
 * @param {Code} code
 * @param {Entry[]} entries
 * @param {Func} func
 */
export function sumNeighbours(code, entries, func) {
  /** @type {Map<number, Sum<number>>[]} */
  const [callers, callees, lines] = [new Map(), new Map(), new Map()];
  /** @type {(sums: Map<number, Sum<number>>, key: number) => Sum<number>} */
  const sumOf = (sums, key) => {
    const sum = sums.get(key) ?? emptySum(key);
    sums.set(key, sum);
    return sum;
  };
  for (const entry of entries) {
    const { funcs, frames } = entry;
    for (let at = funcs.indexOf(func.id); at >= 0; at = funcs.indexOf(func.id, at + 1)) {
      const { line } = code.frames[frames[at]];
      if (line) charge(sumOf(lines, line), entry, at);
      if (at + 1 < funcs.length) charge(sumOf(callers, funcs[at + 1]), entry, at);
      if (at > 0) charge(sumOf(callees, funcs[at - 1]), entry, at);
    }
  }
  /** @param {Map<number, Sum<number>>} sums */
  const ranked = (sums) => [...sums.values()].sort((a, b) => b.total.weight - a.total.weight);
  return { callers: ranked(callers), callees: ranked(callees), lines: ranked(lines) };
}

/**
 * A flag for each function: whether the search finds it. Case is ignored, and a search with a
 * slash or a dot also looks at paths.
 * @param {Code} code
 * @param {string} search
 */
export function findFunctions(code, search) {
  const wanted = search.toLowerCase();
  const inPaths = /[./]/.test(wanted);
  return Uint8Array.from(code.funcs, ({ name, path, module, kind }) => {
    const text = inPaths ? `${name}\n${path}\n${module}` : name;
    return Number(kind !== THREAD && text.toLowerCase().includes(wanted));
  });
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

// The user's own functions, each with what it calls in libraries, as the summary leads with them.

import { byId, element } from "./dom.js";
import { Memo } from "./scene.js";
import { amountCell, functionRow } from "./table.js";

/** @typedef {import("./measure.js").Entry} Entry */

/** These three are those of export/text/own_code.c. */
const ROW_DIVISOR = 50;
const TABLE_DIVISOR = 20;
const LIBRARY_DIVISOR = 10;

/**
 * @typedef {object} Part
 * @property {string} name
 * @property {number} rows
 * @property {(entry: Entry) => number} amountOf
 */

/** @type {Part[]} */
const PARTS = [
  { name: "running", rows: 4, amountOf: ({ cost }) => cost.amount - cost.waiting },
  { name: "waiting", rows: 2, amountOf: ({ cost, idle }) => cost.waiting - idle },
];

/**
 * @param {import("./code.js").Code} code
 * @param {Entry[]} entries
 * @param {Part} part
 */
function sumPart(code, entries, part) {
  const byFrame = new Float64Array(code.frames.length);
  const sums = { part, byFrame, whole: 0, own: 0, inLibraries: 0 };
  for (const entry of entries) {
    const { ownFrame, frames } = entry;
    const amount = part.amountOf(entry);
    sums.whole += amount;
    if (ownFrame < 0) continue;
    byFrame[ownFrame] += amount;
    sums.own += amount;
    if (ownFrame !== frames[0]) sums.inLibraries += amount;
  }
  return sums;
}

/**
 * The heaviest first, each with its amounts by line.
 * @param {import("./code.js").Code} code
 * @param {Float64Array} byFrame
 */
function rankFunctions(code, byFrame) {
  /** @type {Map<import("./code.js").Func, {amount: number, lines: Map<number, number>}>} */
  const sums = new Map();
  byFrame.forEach((amount, frame) => {
    if (amount < 1) return;
    const { func, line } = code.frames[frame];
    const sum = sums.get(func) ?? { amount: 0, lines: new Map() };
    sum.amount += amount;
    sum.lines.set(line, (sum.lines.get(line) ?? 0) + amount);
    sums.set(func, sum);
  });
  return [...sums].sort((a, b) => b[1].amount - a[1].amount);
}

export class OwnTable {
  #rows = new Memo();

  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
  }

  draw() {
    const { entries, state, compares, matches, code } = this.scene;
    const applies = code.hasBothOwners && !state.mine && !compares && !matches;
    this.#rows.of([entries, applies], () => {
      const parts = applies ? PARTS.map((part) => sumPart(code, entries, part)) : [];
      const least = parts.reduce((sum, { own }) => sum + own, 0) / TABLE_DIVISOR;
      const rows = parts
        .filter(({ own, inLibraries }) => own >= least && inLibraries > own / LIBRARY_DIVISOR)
        .flatMap((sums) => this.#rowsOf(sums));
      byId("own-rows", HTMLElement).replaceChildren(...rows);
      byId("own", HTMLElement).hidden = !rows.length;
    });
  }

  /** @param {ReturnType<typeof sumPart>} sums */
  #rowsOf({ part, byFrame, whole }) {
    const { scene } = this;
    return rankFunctions(scene.code, byFrame).slice(0, part.rows)
      .filter(([, { amount }], index) => !index || amount >= whole / ROW_DIVISOR)
      .map(([func, { amount, lines }]) => {
        const [[line]] = [...lines].sort((a, b) => b[1] - a[1]);
        const state = element("td", "faint", scene.hasStates ? `of ${part.name}` : "");
        return functionRow(scene, func, [amountCell(scene, amount, whole), state], line);
      });
  }
}

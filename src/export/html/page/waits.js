// What was waited on, and who held it. The rules are those of analysis/holders.c.

import { byId, element } from "./dom.js";
import { hasWindow } from "./measure.js";
import { Memo } from "./scene.js";
import { amountCell, functionRow } from "./table.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./measure.js").Entry} Entry */

/**
 * The waits on one thing.
 * @typedef {object} Wait
 * @property {number} waitsOn a string
 * @property {number} amount
 * @property {number[]} rows of activities
 */

/**
 * Those who waited on it at one stack of one process.
 * @typedef {object} Waiters
 * @property {number} amount
 * @property {number} tid if there is but one of them; otherwise -1
 * @property {number[]} holders rows
 */

const WAITS_SHOWN = 4;
const HOLDERS_SHOWN = 3;
const CALLERS_SHOWN = 3;

/**
 * The longest first.
 * @param {Scene} scene
 * @param {Entry[]} entries
 * @param {boolean} withIdle
 */
function sumWaits(scene, entries, withIdle) {
  const [{ recording: { activities, threads }, amounts }] = scene.measurement.sides;
  /** @type {Map<number, Wait>} */
  const sums = new Map();
  for (const { waits } of entries) {
    if (!waits) continue;
    for (const row of waits) {
      if (!withIdle && threads[activities.thread[row] - 1].idle) continue;
      const waitsOn = activities.waitsOn[row];
      let sum = sums.get(waitsOn);
      if (!sum) sums.set(waitsOn, (sum = { waitsOn, amount: 0, rows: [] }));
      sum.amount += amounts[row + 1];
      sum.rows.push(row);
    }
  }
  return [...sums.values()].sort((a, b) => b.amount - a.amount);
}

/**
 * @param {Scene} scene
 * @param {Wait} wait
 */
function groupWaiters(scene, wait) {
  const [{ recording: { activities, threads }, amounts }] = scene.measurement.sides;
  /** @type {Map<string, Waiters>} */
  const groups = new Map();
  for (const row of wait.rows) {
    const { pid, tid } = threads[activities.thread[row] - 1];
    const key = `${pid} ${activities.stack[row]}`;
    const group = groups.get(key) ?? { amount: 0, tid, holders: [] };
    group.amount += amounts[row + 1];
    if (group.tid !== tid) group.tid = -1;
    groups.set(key, group);
  }
  return groups;
}

/**
 * Divides a wait among the stacks that held it up, by the counts of the range's windows.
 * @param {Scene} scene
 * @param {Wait} wait
 * @returns {[number, number][]} stack ids and amounts, the largest first
 */
function divideAmongHolders(scene, wait) {
  const [{ recording: { holders, bounds } }] = scene.measurement.sides;
  if (!holders?.waitsOn.includes(wait.waitsOn)) return [];
  const groups = groupWaiters(scene, wait);
  holders.waitsOn.forEach((waitsOn, row) => {
    if (waitsOn !== wait.waitsOn) return;
    if (!hasWindow(holders.start[row], holders.length[row], scene.state.range ?? bounds)) return;
    const group = groups.get(`${holders.pid[row]} ${holders.stack[row]}`);
    if (group && group.tid !== holders.tid[row]) group.holders.push(row);
  });
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const group of groups.values()) {
    const total = group.holders.reduce((sum, row) => sum + holders.count[row], 0);
    for (const row of group.holders) {
      const stack = holders.holder[row];
      sums.set(stack, (sums.get(stack) ?? 0) + (group.amount * holders.count[row]) / total);
    }
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}

/**
 * A row for each of the user's functions with its callers, and its share of this wait.
 * @param {Scene} scene
 * @param {Wait} wait
 */
function holderRows(scene, wait) {
  const { code, measurement: { sides: [{ recording: { stacks } }] } } = scene;
  /** @type {Map<string, {chain: import("./code.js").Frame[], amount: number}>} */
  const sums = new Map();
  for (const [stack, amount] of divideAmongHolders(scene, wait)) {
    const { ownFrame, frames } = stacks[stack - 1];
    const chain = Array.from(frames, (frame) => code.frames[frame])
      .filter(({ func }) => func.own || ownFrame < 0).slice(0, 1 + CALLERS_SHOWN);
    const key = chain.map(({ func }) => func.id).join();
    const sum = sums.get(key) ?? { chain, amount: 0 };
    sum.amount += amount;
    sums.set(key, sum);
  }
  return [...sums.values()].sort((a, b) => b.amount - a.amount).slice(0, HOLDERS_SHOWN)
    .map(({ chain: [{ func, line }, ...callers], amount }) => {
      const row = functionRow(scene, func, [amountCell(scene, amount, wait.amount)], line);
      const chain = callers.map(({ name }) => ` < ${name}`).join("");
      row.cells[1].append(element("span", "faint", chain));
      row.cells[1].title += chain && `\n${chain}`;
      row.className = "holder";
      row.cells[1].prepend(element("span", "faint", "held up by "));
      return row;
    });
}

/**
 * The longest waits of these entries, each followed by its holders.
 * @param {Scene} scene
 * @param {Entry[]} entries
 * @param {number} most
 * @param {boolean} withIdle threads that only idled count too
 */
export function waitRows(scene, entries, most, withIdle) {
  const { measurement: { sides: [{ recording }], total } } = scene;
  if (scene.compares || !recording.activities.waitsOn) return [];
  const waits = sumWaits(scene, entries, withIdle);
  const rows = waits.slice(0, most).flatMap((wait) => {
    const holders = holderRows(scene, wait);
    const isUnknown = !holders.length && recording.locks.has(wait.waitsOn);
    const name = element("td", "", element("span", "", recording.strings[wait.waitsOn]),
      element("span", "place", isUnknown ? "holder unknown" : ""));
    name.title = recording.strings[wait.waitsOn];
    return [element("tr", "", amountCell(scene, wait.amount, total.amount), name), ...holders];
  });
  const rest = waits.slice(most).reduce((sum, { amount }) => sum + amount, 0);
  if (rest) {
    rows.push(element("tr", "faint", amountCell(scene, rest, total.amount),
      element("td", "", `and ${waits.length - most} more`)));
  }
  return rows;
}

export class WaitTable {
  #rows = new Memo();

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
  }

  draw() {
    const { scene } = this;
    const { entries, matches, state } = scene;
    this.#rows.of([entries, Boolean(matches)], () => {
      const withIdle = Boolean(state.thread || state.zoom);
      const rows = matches ? [] : waitRows(scene, entries, WAITS_SHOWN, withIdle);
      const omits = rows.length && !withIdle && entries.some((it) => it.idle && it.waits);
      byId("waits-title", HTMLElement).textContent = omits ? "On (but for idle threads)" : "On";
      byId("wait-rows", HTMLElement).replaceChildren(...rows);
      byId("waits", HTMLElement).hidden = !rows.length;
    });
  }
}

// The table of functions, and the rows that it shares with the details.

import { byId, detailsFloat, element, keepAboveDetails, onKeys } from "./dom.js";
import { baseName, formatCount, formatGrowth, formatShare, formatSigned } from "./format.js";
import { frameColor, swatch } from "./palette.js";
import { Memo } from "./scene.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./code.js").Func} Func */
/** @typedef {import("./measure.js").Cost} Cost */

const FIRST_ROWS = 100;
const SORT_COLUMNS = ["self", "total", "name"];

/**
 * An amount and its share of everything; against a baseline, the change and how large that is.
 * @param {Scene} scene
 * @param {Cost} cost
 */
export function costCell(scene, cost) {
  const cell = element("td", "cost");
  if (!cost.weight) return cell;
  cell.title = scene.describe(cost);
  if (scene.compares) {
    const isNoise = cost.change && scene.isNoise(cost);
    cell.append(formatSigned(cost.change, scene.formatAmount),
      element("span", "share", isNoise ? "noise" : formatGrowth(cost.before, cost.amount)));
    if (cost.change) cell.classList.add(isNoise ? "faint" : cost.change > 0 ? "grew" : "shrank");
  } else {
    cell.append(scene.formatAmount(cost.amount), element("span", "share", scene.shareOf(cost)));
    cell.style.setProperty("--share", `${(100 * cost.amount) / scene.measurement.total.amount}%`);
  }
  return cell;
}

/**
 * An amount and its share of a given whole.
 * @param {Scene} scene
 * @param {number} amount
 * @param {number} whole
 */
export function amountCell(scene, amount, whole) {
  const cell = element("td", "cost", scene.formatAmount(amount),
    element("span", "share", formatShare(amount, whole)));
  cell.style.setProperty("--share", `${(100 * amount) / whole}%`);
  return cell;
}

/**
 * A row that selects its function.
 * @param {Scene} scene
 * @param {Func} func
 * @param {HTMLElement[]} cells those before its name
 * @param {number} [line]
 */
export function functionRow(scene, func, cells, line) {
  const color = frameColor(scene.code.shownKind(func, func.kind), 1);
  const file = func.name.endsWith(baseName(func.path)) ? "" : baseName(func.path);
  const name = element("td", "", swatch(color), element("span", "", func.name),
    element("span", "place", line ? `${file}:${line}` : file));
  name.title = `${func.name}\n${func.path}`;
  const row = element("tr", "", ...cells, name);
  row.dataset.key = func.key;
  row.tabIndex = 0;
  row.addEventListener("click", () => scene.update({ selected: func.key }));
  onKeys(row, { Enter: () => row.click() });
  return row;
}

export class FunctionTable {
  #limit = FIRST_ROWS;
  #rows = new Memo();
  #revealed = new Memo();

  /** @param {Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.body = byId("rows", HTMLTableSectionElement);
    onKeys(this.body, { ArrowUp: () => this.#move(-1), ArrowDown: () => this.#move(1) });
    for (const column of SORT_COLUMNS) {
      byId(`sort-${column}`, HTMLElement).addEventListener("click", () =>
        scene.update({ sort: scene.state.sort === column ? `-${column}` : column }));
    }
    byId("more-rows", HTMLElement).addEventListener("click", () => {
      this.#limit *= 4;
      this.draw();
    });
  }

  draw() {
    const { sums, matches, state, zoomed, zoomedCall } = this.scene;
    const scope = zoomed.func ?? zoomedCall.func;
    byId("scope", HTMLElement).textContent = scope ? `Within the zoom: ${scope.name}` : "";
    this.#rows.of([sums, matches, state.sort, this.#limit], () => this.#fill());

    // The table is one stop for the Tab key; arrows move within it.
    const rows = [...this.body.rows];
    const current = rows.find((row) => row.dataset.key === state.selected);
    for (const row of rows) {
      row.ariaCurrent = row === current ? "true" : null;
      row.tabIndex = row === (current ?? rows[0]) ? 0 : -1;
    }
    for (const column of SORT_COLUMNS) {
      const ascends = (column === "name") === (state.sort === column);
      const order = ascends ? "ascending" : "descending";
      byId(`sort-${column}`, HTMLElement).ariaSort = state.sort.endsWith(column) ? order : null;
    }
  }

  /** After the details are drawn, which may have covered the row that was just chosen. */
  keepSelectionInSight() {
    const { selected } = this.scene.state;
    this.#revealed.of([selected], () => {
      const { activeElement } = document;
      const chosen = activeElement?.matches("#table-pane tr") ? activeElement : null;
      const row = chosen ?? (detailsFloat() ? null : this.body.querySelector("[aria-current]"));
      if (!selected || !row) return;
      row.scrollIntoView({ block: "nearest" });
      const { bottom, height } = row.getBoundingClientRect();
      keepAboveDetails(bottom, height);
    });
  }

  #fill() {
    const { scene } = this;
    const { matches } = scene;
    const sums = scene.sums.filter((sum) => sum.total.weight && (matches?.[sum.subject.id] ?? 1));
    this.#sort(sums);
    this.body.replaceChildren(...sums.slice(0, this.#limit)
      .map(({ subject, self, total }) =>
        functionRow(scene, subject, [costCell(scene, self), costCell(scene, total)])));
    const more = byId("more-rows", HTMLElement);
    more.hidden = sums.length <= this.#limit;
    more.textContent = `Show more of ${formatCount(sums.length, "function")}`;
  }

  /** @param {import("./functions.js").Sum<Func>[]} sums */
  #sort(sums) {
    const { sort } = this.scene.state;
    const size = (/** @type {Cost} */ cost) => Math.abs(cost.change);
    const { compare } = new Intl.Collator("en");
    const noise = new Set(sums.filter(({ self, total }) =>
      this.scene.isNoise(self) && this.scene.isNoise(total)));
    sums.sort((a, b) => {
      if (sort.endsWith("name")) return compare(a.subject.name, b.subject.name);
      if (noise.has(a) !== noise.has(b)) return noise.has(a) ? 1 : -1;
      const self = size(b.self) - size(a.self);
      const total = size(b.total) - size(a.total);
      return sort.endsWith("self") ? self || total : total || self;
    });
    if (sort.startsWith("-")) sums.reverse();
  }

  /** @param {number} direction */
  #move(direction) {
    const rows = [...this.body.rows];
    const next = rows[rows.findIndex((row) => row === document.activeElement) + direction];
    next?.focus();
    if (next) this.scene.update({ selected: next.dataset.key }, "table keys");
  }
}

// The selected function: its cost, hot lines, waits, callers and callees.

import { button, byId, element } from "./dom.js";
import { sumNeighbours } from "./functions.js";
import { Memo } from "./scene.js";
import { linesOf } from "./source.js";
import { costCell, functionRow } from "./table.js";
import { waitRows } from "./waits.js";

const NEIGHBOURS_SHOWN = 50;
const WAITS_SHOWN = 8;

/**
 * @param {string} id
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 * @param {number} count of all rows, shown or not
 */
function listing(id, headings, rows, count) {
  const head = element("tr", "", ...headings.map((heading) =>
    element("th", ["Native", "Built-in"].includes(heading) ? "part" : "", heading)));
  const body = element("tbody", "");
  for (const row of rows) body.append(row);
  body.id = id;
  const table = element("table", "", element("thead", "", head), body);
  table.hidden = !count;
  if (count > rows.length) {
    table.createTFoot().append(element("tr", "faint",
      element("td", "", `and ${count - rows.length} more`)));
  }
  return table;
}

export class Details {
  #content = new Memo();
  /** @type {import("./code.js").Func | undefined} */
  #shown;

  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.panel = byId("details", HTMLElement);
  }

  draw() {
    const { selected, entries } = this.scene;
    this.panel.hidden = !selected;
    byId("side", HTMLElement).classList.toggle("has-details", Boolean(selected));
    if (selected) this.#content.of([selected, entries], () => this.#fill(selected));
    if (this.#shown && selected !== this.#shown) this.panel.scrollTo(0, 0);
    this.#shown = selected;
  }

  /** @param {import("./code.js").Func} func */
  #fill(func) {
    const { scene, panel } = this;
    const hasText = Boolean(scene.code.listings.get(func.wholeName)?.lines.length);
    const { callers, callees, lines } = sumNeighbours(scene.code, scene.entries, func, hasText);
    /** @type {(id: string, title: string, sums: typeof callers) => HTMLElement} */
    const neighbours = (id, title, sums) => listing(id, ["Total", title],
      sums.slice(0, NEIGHBOURS_SHOWN).map(({ subject, total }) =>
        functionRow(scene, scene.code.funcs[subject], [costCell(scene, total)])), sums.length);
    const { headings, rows, remark, hint, isSource } = linesOf(scene, func, lines);
    const waiters = scene.entries.filter((it) => it.waits && it.funcs.includes(func.id));
    const waits = waitRows(scene, waiters, WAITS_SHOWN, true);
    byId("side", HTMLElement).classList.toggle("has-source", isSource);
    panel.replaceChildren(this.#heading(func),
      element("p", "warning remark", remark),
      listing("lines", headings, isSource ? rows : rows.slice(0, NEIGHBOURS_SHOWN), rows.length),
      listing("function-waits", ["Waited", "On"], waits, waits.length),
      neighbours("callers", "Callers", callers),
      neighbours("callees", "Callees", callees),
      element("p", "faint remark", hint));
  }

  /** @param {import("./code.js").Func} func */
  #heading(func) {
    const { scene } = this;
    const { self, total } = scene.sums[func.id];
    const costs = element("dl", "",
      element("dt", "", "Total"), element("dd", "", scene.describe(total)),
      element("dt", "", "Self"), element("dd", "", scene.describe(self)));
    for (const [name, time] of scene.phasesOf(total)) {
      costs.append(element("dt", "", name), element("dd", "", `${time} of the total`));
    }
    const close = button("quiet", "Close", () => scene.update({ selected: "" }));
    close.id = "close-details";
    return element("div", "heading",
      element("div", "", element("h2", "", func.name), element("p", "place", func.path), costs),
      close);
  }
}

// The selected function: its cost, hot lines, callers and callees.

import { button, byId, element } from "./dom.js";
import { sumNeighbours } from "./functions.js";
import { Memo } from "./scene.js";
import { costCell, functionRow } from "./table.js";

const NEIGHBOURS_SHOWN = 50;

/**
 * @template Item
 * @param {string} id
 * @param {string[]} headings
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} rowOf
 */
function listing(id, headings, items, rowOf) {
  const head = element("tr", "", ...headings.map((heading) => element("th", "", heading)));
  const body = element("tbody", "", ...items.slice(0, NEIGHBOURS_SHOWN).map(rowOf));
  body.id = id;
  const table = element("table", "", element("thead", "", head), body);
  table.hidden = !items.length;
  if (items.length > NEIGHBOURS_SHOWN) {
    table.createTFoot().append(element("tr", "faint",
      element("td", "", `and ${items.length - NEIGHBOURS_SHOWN} more`)));
  }
  return table;
}

export class Details {
  #content = new Memo();

  /** @param {import("./scene.js").Scene} scene */
  constructor(scene) {
    this.scene = scene;
    this.panel = byId("details", HTMLElement);
  }

  draw() {
    const { selected, measurement } = this.scene;
    this.panel.hidden = !selected;
    if (selected) this.#content.of([selected, measurement], () => this.#fill(selected));
  }

  /** @param {import("./code.js").Func} func */
  #fill(func) {
    const { scene, panel } = this;
    const { callers, callees, lines } = sumNeighbours(scene.code, scene.measurement.entries, func);
    /** @param {import("./functions.js").Sum<number>} sum */
    const neighbourRow = (sum) => functionRow(scene, scene.code.funcs[sum.subject], [sum.total]);
    /** @param {import("./functions.js").Sum<number>} sum */
    const lineRow = (sum) => element("tr", "", costCell(scene, sum.self),
      costCell(scene, sum.total), element("td", "", `line ${sum.subject}`));

    const hadFocus = panel.contains(document.activeElement);
    panel.replaceChildren(this.#heading(func),
      listing("lines", ["Self", "Total", "Hot lines"], lines, lineRow),
      listing("callers", ["Total", "Callers"], callers, neighbourRow),
      listing("callees", ["Total", "Callees"], callees, neighbourRow));
    if (hadFocus) panel.querySelector("button")?.focus();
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
    return element("div", "heading",
      element("div", "", element("h2", "", func.name), element("p", "place", func.path), costs),
      button("quiet", "Close", () => scene.update({ selected: "" })));
  }
}

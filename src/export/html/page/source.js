// The lines of the selected function: its source text if the page holds that, or its hottest.

import { element } from "./dom.js";
import { formatShare } from "./format.js";
import { costCell } from "./table.js";

/** @typedef {import("./scene.js").Scene} Scene */
/** @typedef {import("./functions.js").LineSum} LineSum */

/**
 * @param {Scene} scene
 * @param {import("./code.js").Func} func
 * @param {LineSum[]} sums the heaviest first
 */
export function linesOf(scene, func, sums) {
  const listing = scene.code.listings.get(func.wholeName);
  const text = new Map(listing?.lines);
  const showsNative = func.kind.interpreted && scene.recording.hasMixedStacks && !scene.compares;

  /** @param {LineSum} [sum] */
  const cellsOf = (sum) => {
    const shares = showsNative ? [sum?.native, sum?.builtIn] : [];
    return [
      ...(text.size ? [sum?.total] : [sum?.self, sum?.total])
        .map((cost) => (cost ? costCell(scene, cost) : element("td", "cost"))),
      ...shares.map((part) =>
        element("td", "part", sum && part ? formatShare(part, sum.total.amount) : "")),
    ];
  };
  const native = showsNative ? ["Native", "Built-in"] : [];
  if (!text.size) {
    const hint = sums.length ? "For the source text, write the page with --embed-source." : "";
    return {
      headings: ["Self", "Total", ...native, "Hot lines"],
      rows: sums.map((sum) =>
        element("tr", "", ...cellsOf(sum), element("td", "", `line ${sum.subject}`))),
      remark: listing?.remark ?? "",
      hint: listing ? "" : hint,
      isSource: false,
    };
  }
  const byLine = new Map(sums.map((sum) => [sum.subject, sum]));
  const numbers = [...new Set([...text.keys(), ...byLine.keys()])].sort((a, b) => a - b);
  const rows = numbers.map((number, index) =>
    element("tr", index && number > numbers[index - 1] + 1 ? "after-gap" : "",
      ...cellsOf(byLine.get(number)),
      element("td", "code", element("span", "number", String(number)), text.get(number) ?? "")));
  const headings = ["Total", ...native, "Source"];
  return { headings, rows, remark: listing?.remark ?? "", hint: "", isSource: true };
}

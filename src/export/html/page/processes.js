// The table of processes, which the header offers where there are several.

import { byId, element } from "./dom.js";
import { formatBytes, formatDuration } from "./format.js";
import { busiestFirst } from "./lanes.js";

/** @typedef {import("./lanes.js").Lane} Lane */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} style
 * @property {(process: Lane) => string} textOf
 */

const FIRST_ROWS = 100;

/**
 * The lanes of each process as one, under the first of its threads.
 * @param {Lane[]} lanes
 */
function sumByProcess(lanes) {
  /** @type {Map<number, Lane>} */
  const sums = new Map();
  for (const { thread, busy, queued, waiting } of lanes) {
    const sum = sums.get(thread.pid) ?? { thread, busy: 0, queued: 0, waiting: 0 };
    sum.busy += busy;
    sum.queued += queued;
    sum.waiting += waiting;
    sums.set(thread.pid, sum);
  }
  return [...sums.values()].sort(busiestFirst);
}

/**
 * @param {import("./recording.js").Recording} recording
 * @returns {Column[]}
 */
function columnsOf({ about: { mode, queueingMatters }, threads }) {
  /** @type {(title: string, textOf: Column["textOf"]) => Column} */
  const number = (title, textOf) => ({ title, style: "number", textOf });
  const columns = [
    number("PID", (it) => String(it.thread.pid)),
    mode === "heap" ? number("Allocated", (it) => formatBytes(it.busy))
      : number(queueingMatters ? "On CPU" : "Running", (it) => formatDuration(it.busy)),
  ];
  if (queueingMatters) columns.push(number("Queued", (it) => formatDuration(it.queued)));
  if (mode === "wall" || mode === "gil") {
    columns.push(number("Waiting", (it) => formatDuration(it.waiting)));
  }
  if (threads.some((thread) => thread.cgroup)) {
    columns.push({ title: "Cgroup", style: "text", textOf: (it) => it.thread.cgroup });
  }
  columns.push({ title: "Command", style: "text",
    textOf: ({ thread }) => thread.command || thread.name });
  return columns;
}

/**
 * @param {import("./recording.js").Recording} recording
 * @param {Lane[]} lanes
 */
export function showProcesses(recording, lanes) {
  const processes = sumByProcess(lanes);
  if (processes.length < 2) return;
  const columns = columnsOf(recording);
  const body = byId("process-rows", HTMLTableSectionElement);
  const more = byId("more-processes", HTMLElement);
  const addRows = () => {
    const count = body.rows.length;
    for (const process of processes.slice(count, Math.max(4 * count, FIRST_ROWS))) {
      body.append(element("tr", "",
        ...columns.map(({ style, textOf }) => element("td", style, textOf(process)))));
    }
    more.hidden = body.rows.length === processes.length;
  };
  byId("process-titles", HTMLElement)
    .append(...columns.map(({ style, title }) => element("th", style, title)));
  addRows();
  more.addEventListener("click", addRows);
  Object.assign(byId("processes-button", HTMLElement),
    { textContent: `${processes.length.toLocaleString("en-US")} processes`, hidden: false });
}

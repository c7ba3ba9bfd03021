// What was recorded, and what the reader should know before trusting it.

import { byId, element } from "./dom.js";
import { formatBytes, formatCount, formatDuration } from "./format.js";

/** @typedef {import("./recording.js").Recording} Recording */

const MODE_NAMES = { wall: "wall time", cpu: "CPU time", gil: "time with the GIL", heap: "heap" };

/** The totals of model/stats.h that stand for a loss. */
const LOSSES = {
  ticks_missed: "Ticks that came late, and were weighted to make up for it",
  stacks_truncated: "Samples whose stack did not reach the root",
  samples_unseen: "Samples whose stack could not be seen",
  raw_dropped: "Sample times dropped because the output was slow",
  short_transfers: "Reads or writes that a stop cut short",
  python_lines_lost: "Python frames whose line could not be read",
  runtime_frames_lost: "A runtime's frames that could not be named",
  runtime_lines_lost: "A runtime's frames whose line could not be read",
  perf_lost: "Records that the kernel dropped",
  perf_stacks_cut: "Stacks beyond the kernel's copy limit",
  fault_stacks_lost: "Page-fault samples without their interpreted frames",
  heap_dropped: "Heap events that were dropped",
  heap_thinned: "Heap samples left out while others carry their weight (unbiased, but coarser)",
  stacks_shed: "Deep stacks cut to their innermost frames because the writer could not keep up",
  processes_unreadable: "Processes left out because they may not be read",
  tasks_rejected: "Tasks rejected because they changed while being read",
  task_subsets: "Samples that read only some tasks, weighted to stand for all (unbiased, coarser)",
  task_names_folded: "Tasks whose name was cut or had its numbers folded, as there were too many",
};

/** @param {Recording} recording */
function factsOf({ about, view, extent, threads }) {
  const interval = about.mode === "heap" ? formatBytes(about.heapInterval)
    : formatDuration(about.interval);
  const started = new Date(about.startedAt / 1000);
  return [
    MODE_NAMES[about.mode] + (about.interval ? `, sampled every ${interval}` : ""),
    view.selection,
    view.state && `only ${view.state === "cpu" ? "on CPU" : view.state}`,
    formatDuration(extent.to - extent.from),
    formatCount(threads.length, "thread"),
    about.runs > 1 && formatCount(about.runs, "run"),
    about.host,
    about.startedAt && started.toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
  ];
}

/** @param {Recording} recording */
function notesOf({ about, strings }) {
  const notes = about.notices.map((id) => strings[id]);
  for (const [key, text] of Object.entries(LOSSES)) {
    if (about.stats[key]) notes.push(`${text}: ${about.stats[key].toLocaleString("en-US")}`);
  }
  if (about.endedChildren) notes.push(about.endedChildren);
  return notes;
}

/** @param {Recording} baseline */
function baselineRemark(baseline) {
  const { files, title } = baseline.about;
  return `Baseline: ${[files, title, ...factsOf(baseline)].filter(Boolean).join(" · ")}`;
}

/**
 * @param {Recording | undefined} recording
 * @param {string} name
 */
function damageRemark(recording, name) {
  return recording?.about.cutShort &&
    `The ${name} is damaged: it was cut short, and its last moments are missing.`;
}

/** @param {import("./recording.js").Profile} profile */
export function showHeader({ current, baseline }) {
  const { title } = current.about;
  document.title = `${title} – sprof`;
  Object.assign(byId("command", HTMLElement), { textContent: title, title });
  byId("facts", HTMLElement).textContent =
    [baseline && "against a baseline", ...factsOf(current)].filter(Boolean).join(" · ");

  const { usage, signal, starvation, throttling, loopBlocks, unnamed } = current.about;
  const remarks = byId("remarks", HTMLElement);
  if (baseline) remarks.append(element("p", "", baselineRemark(baseline)));
  if (usage) remarks.append(element("p", "faint", usage));
  const damage = [damageRemark(current, "recording"), damageRemark(baseline, "baseline")];
  for (const warning of [...damage, signal, starvation, throttling, loopBlocks, unnamed]) {
    if (warning) remarks.append(element("p", "warning", warning));
  }

  const notes = notesOf(current);
  if (baseline) notes.push(...notesOf(baseline).map((note) => `Baseline: ${note}`));
  byId("notes", HTMLElement).append(...notes.map((note) => element("li", "", note)));
  Object.assign(byId("notes-button", HTMLElement),
    { textContent: formatCount(notes.length, "note"), hidden: !notes.length });
}

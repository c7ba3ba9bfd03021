// What a search finds: functions by their names or files, and processes by their commands.

import { THREAD } from "./code.js";
import { baseName } from "./format.js";

/**
 * A flag for each function, or null if it finds none. Case is ignored. It looks at names, and at
 * whole names of files with or without their extensions; and at any part of a path if the search
 * has a slash or a dot, or finds nothing else.
 * @param {import("./code.js").Code} code
 * @param {string} search
 */
export function findFunctions(code, search) {
  const wanted = search.toLowerCase();
  /** @param {boolean} inPaths */
  const find = (inPaths) => {
    const flags = Uint8Array.from(code.funcs, ({ name, path, module, kind }) => {
      const text = inPaths ? `${name}\n${path}\n${module}` : name;
      const isItsFile = path !== module && baseName(path).toLowerCase().startsWith(`${wanted}.`);
      return Number(kind !== THREAD && (isItsFile || text.toLowerCase().includes(wanted)));
    });
    return flags.includes(1) ? flags : null;
  };
  return (/[./]/.test(wanted) ? null : find(false)) ?? find(true);
}

/**
 * The threads of the processes whose commands have the text, or null. One process is no choice.
 * @param {import("./recording.js").Profile} profile
 * @param {string} search
 */
export function findThreads({ current, baseline }, search) {
  const wanted = search.toLowerCase();
  const found = [current, baseline].flatMap((it) => (it?.hasProcesses ? it.threads : []))
    .filter((thread) => thread.command.toLowerCase().includes(wanted));
  return found.length ? new Set(found) : null;
}

/**
 * The path from the root to the heaviest frame that matches and has no match above it.
 * @param {import("./tree.js").CallNode} root
 * @param {Uint8Array} matches
 */
export function pathToHeaviest({ entries, shape: { code, split } }, matches) {
  /** @type {Map<string, number>} */
  const weights = new Map();
  for (const { funcs, root, cost } of entries) {
    const at = funcs.findLastIndex((id) => matches[id] === 1);
    if (at < 0) continue;
    const ids = `${funcs.subarray(at)}${split ? `,${root}` : ""}`;
    weights.set(ids, (weights.get(ids) ?? 0) + cost.weight);
  }
  const [heaviest] = [...weights].sort((a, b) => b[1] - a[1]);
  return heaviest?.[0].split(",").reverse().map((id) => code.funcs[Number(id)].key).join(".");
}

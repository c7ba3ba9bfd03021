// The functions, frames and stacks of a profile and its baseline, merged so that they compare.

import { baseName } from "./format.js";
import { unpackTable } from "./unpack.js";

/** @typedef {"native" | "python" | "jit" | "inlined" | "marker" | "thread"} Kind */

/**
 * @typedef {object} Func
 * @property {number} id its index in Code.funcs
 * @property {string} key for the URL; it stays the same from one recording to the next
 * @property {string} name
 * @property {string} path
 * @property {string} module
 * @property {Kind} kind "inlined" only if it never has a frame of its own
 */

/** @typedef {{func: Func, line: number, kind: Kind}} Frame */

/**
 * Indices into Code.frames and Code.funcs, leaf first.
 * @typedef {{frames: Uint32Array, funcs: Uint32Array}} Stack
 */

/** @type {Kind[]} in the order of enum language */
const LANGUAGES = ["native", "python", "jit", "marker"];

/**
 * FNV-1a.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
  return hash >>> 0;
}

export class Code {
  /** @type {Func[]} */
  funcs = [];
  /** @type {Frame[]} */
  frames = [];
  /** @type {Set<Kind>} those that some frame has */
  kinds = new Set();
  /** @type {Map<string, Func>} */
  byKey = new Map();
  /** @type {Map<string, Func>} */
  #byIdentity = new Map();

  /** @param {boolean} compares a profile with a baseline */
  constructor(compares) {
    this.compares = compares;
  }

  /**
   * @param {Pick<Func, "name" | "path" | "module" | "kind">} described
   * @param {string} home what tells it from others of its name
   */
  addFunc(described, home) {
    const identity = `${described.name}\n${home}`;
    let func = this.#byIdentity.get(identity);
    if (!func) {
      let key = hashOf(identity).toString(36);
      while (this.byKey.has(key)) key += "x";
      func = { id: this.funcs.length, key, ...described };
      this.funcs.push(func);
      this.byKey.set(key, func);
      this.#byIdentity.set(identity, func);
    }
    if (func.kind === "inlined") func.kind = described.kind;
    return func;
  }

  /** @param {import("./unpack.js").PackedRecording} packed */
  #addFrames({ frames, strings, view }) {
    const table = unpackTable(frames);
    table.line.forEach((line, row) => {
      const kind = table.inlined[row] ? "inlined" : LANGUAGES[table.language[row]] ?? "native";
      const suffix = view.lines && line ? `:${line}` : "";
      const name = (strings[table.name[row]] || "[unknown]") + suffix;
      const path = strings[table.path[row]];
      // Between recordings, as in `sprof report --diff`, folders and native files may differ.
      const looseHome = suffix || kind === "python" ? baseName(path) : "";
      const func = this.addFunc({ name, path, module: strings[table.module[row]], kind },
        this.compares ? looseHome : path);
      this.frames.push({ func, line, kind });
      this.kinds.add(kind);
    });
  }

  /**
   * Returns the recording's stacks.
   * @param {import("./unpack.js").PackedRecording} packed
   * @returns {Stack[]}
   */
  addStacks(packed) {
    const beforeFirst = this.frames.length - 1;
    this.#addFrames(packed);
    const truncation = this.frames.length;
    const marker = this.addFunc({ name: "[truncated]", path: "", module: "", kind: "marker" }, "");
    this.frames.push({ func: marker, line: 0, kind: "marker" });

    const { depth, truncated } = unpackTable(packed.stacks);
    const links = unpackTable(packed.links).frame;
    const funcOfFrame = Uint32Array.from(this.frames, (frame) => frame.func.id);
    const frames = new Uint32Array(links.length + depth.length);
    const funcs = new Uint32Array(frames.length);
    let read = 0;
    let written = 0;
    return Array.from(depth, (count, row) => {
      const first = written;
      for (let i = 0; i < count + truncated[row]; i++, written++) {
        frames[written] = i < count ? beforeFirst + links[read++] : truncation;
        funcs[written] = funcOfFrame[frames[written]];
      }
      return { frames: frames.subarray(first, written), funcs: funcs.subarray(first, written) };
    });
  }
}

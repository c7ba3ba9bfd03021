// The functions, frames and stacks of a profile and its baseline, merged so that they compare.

import { baseName } from "./format.js";
import { unpackTable } from "./unpack.js";

/**
 * What a frame is drawn as: its language, or one of the constants below.
 * @typedef {import("./unpack.js").Language} Kind
 */

/**
 * @typedef {object} Func
 * @property {number} id its index in Code.funcs
 * @property {string} key for the URL; it stays the same from one recording to the next
 * @property {string} name
 * @property {string} path
 * @property {string} module
 * @property {Kind} kind INLINED only if it never has a frame of its own
 */

/** @typedef {{func: Func, line: number, kind: Kind}} Frame */

/**
 * Indices into Code.frames and Code.funcs, leaf first.
 * @typedef {{frames: Uint32Array, funcs: Uint32Array}} Stack
 */

/** @type {Kind} */
const INLINED = { title: "inlined", interpreted: false, hue: 145, chroma: 0.1 };
/** @type {Kind} */
export const THREAD = { title: "thread", interpreted: false, hue: 260, chroma: 0.02 };

/** The same as in model/language.h. */
const LANGUAGE_MARKER = 3;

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
  #usedKinds = new Set();
  /** @type {Map<string, Kind>} by title, so that a profile and its baseline share them */
  #languages = new Map();
  /** @type {Kind} of frames that are not code; known once stacks are added */
  markerKind = THREAD;
  /** @type {Map<string, Func>} */
  byKey = new Map();
  /** @type {Map<string, Func>} */
  #byIdentity = new Map();

  /** @param {boolean} compares a profile with a baseline */
  constructor(compares) {
    this.compares = compares;
  }

  /** The kinds that some frame has, in the order of a legend. */
  get kinds() {
    const [native, ...others] = this.#languages.values();
    return [native, INLINED, ...others].filter((kind) => this.#usedKinds.has(kind));
  }

  /** @param {import("./unpack.js").Language} language */
  #addLanguage(language) {
    const kind = this.#languages.get(language.title) ?? language;
    this.#languages.set(language.title, kind);
    return kind;
  }

  /**
   * @param {Pick<Func, "name" | "path" | "module" | "kind">} described
   * @param {string} qualifier tells it from other functions of the same name
   */
  addFunc(described, qualifier) {
    const identity = `${described.name}\n${qualifier}`;
    let func = this.#byIdentity.get(identity);
    if (!func) {
      let key = hashOf(identity).toString(36);
      while (this.byKey.has(key)) key += "x";
      func = { id: this.funcs.length, key, ...described };
      this.funcs.push(func);
      this.byKey.set(key, func);
      this.#byIdentity.set(identity, func);
    }
    if (func.kind === INLINED) func.kind = described.kind;
    return func;
  }

  /**
   * @param {import("./unpack.js").PackedRecording} packed
   * @param {Kind[]} languages by the recording's ids
   */
  #addFrames({ frames, strings, view }, languages) {
    const table = unpackTable(frames);
    table.line.forEach((line, row) => {
      const kind = table.inlined[row] ? INLINED : languages[table.language[row]];
      const suffix = view.lines && line ? `:${line}` : "";
      const name = (strings[table.name[row]] || "[unknown]") + suffix;
      const path = strings[table.path[row]];
      // Between recordings, as in `sprof report --diff`, folders and native files may differ.
      const portableQualifier = suffix || kind.interpreted || kind.kernel ? baseName(path) : "";
      const func = this.addFunc({ name, path, module: strings[table.module[row]], kind },
        this.compares ? portableQualifier : path);
      this.frames.push({ func, line, kind });
      this.#usedKinds.add(kind);
    });
  }

  /**
   * Returns the recording's stacks.
   * @param {import("./unpack.js").PackedRecording} packed
   * @returns {Stack[]}
   */
  addStacks(packed) {
    const beforeFirst = this.frames.length - 1;
    const languages = packed.languages.map((language) => this.#addLanguage(language));
    this.#addFrames(packed, languages);
    const truncation = this.frames.length;
    const kind = this.markerKind = languages[LANGUAGE_MARKER];
    const marker = this.addFunc({ name: "[truncated]", path: "", module: "", kind }, "");
    this.frames.push({ func: marker, line: 0, kind });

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

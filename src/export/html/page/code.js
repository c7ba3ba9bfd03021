// The functions, frames and stacks of a profile and its baseline, merged so that they compare.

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
 * @property {boolean} own it is the user's code
 * @property {boolean} [endsTask] it is a marker such as [task], which stays with the user's code
 * @property {string} wholeName the same for all lines of a function, where those are told apart
 */

/** @typedef {{func: Func, line: number, kind: Kind, name: string}} Frame */

/**
 * @typedef {object} Stack
 * @property {Uint32Array} frames indices into Code.frames, leaf first
 * @property {Uint32Array} funcs the same into Code.funcs
 * @property {number} ownFrame the innermost of the user's own, or -1
 * @property {number} leaf its kind, under an interpreted frame
 */

/** @type {Kind} */
const INLINED = { title: "inlined", interpreted: false, hue: 145, chroma: 0.1 };
/** @type {Kind} */
export const THREAD = { title: "thread", interpreted: false, hue: 260, chroma: 0.02 };

/** @type {Kind} */
const OWN = { title: "my code", interpreted: true, hue: 194, chroma: 0.125 };

/** The same as in analysis/line_costs.h. */
export const LEAF_NATIVE = 2;

/** The same as in export/html/pack.c. */
const [FRAME_OF_USER, FRAME_ENDS_TASK] = [1, 2];

/** The same as in model/language.h. */
const LANGUAGE_MARKER = 3;
const TRUNCATED_NAME = "[truncated]";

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
  /** @type {Set<Kind>} the same, but for the user's own frames */
  #libraryKinds = new Set();
  /** @type {Map<string, Kind>} by title, so that a profile and its baseline share them */
  #languages = new Map();
  /** @type {Kind} of frames that are not code; known once stacks are added */
  markerKind = THREAD;
  /** @type {Map<string, Func>} */
  byKey = new Map();
  /** @type {Map<string, Func>} */
  #byIdentity = new Map();
  /** @type {Map<string, import("./unpack.js").Listing>} by the whole name of a function */
  listings = new Map();
  /** Some functions are the user's own and some a library's, so it is worth telling them apart. */
  hasBothOwners = false;
  /** The frame for a stack with none of the user's own. */
  #libraryFrame = 0;

  /** @param {boolean} compares a profile with a baseline */
  constructor(compares) {
    this.compares = compares;
  }

  /** The kinds that some frame has, in the order of a legend. */
  get kinds() {
    const [native, ...others] = this.#languages.values();
    const used = this.hasBothOwners ? this.#libraryKinds : this.#usedKinds;
    return [...(this.hasBothOwners ? [OWN] : []),
      ...[native, INLINED, ...others].filter((kind) => used.has(kind))];
  }

  /**
   * What a frame is coloured as.
   * @param {Func | undefined} func
   * @param {Kind} kind
   */
  shownKind(func, kind) {
    return this.hasBothOwners && func?.own ? OWN : kind;
  }

  /** @param {import("./unpack.js").Language} language */
  #addLanguage(language) {
    const kind = this.#languages.get(language.title) ?? language;
    this.#languages.set(language.title, kind);
    return kind;
  }

  /**
   * @param {Pick<Func, "name" | "path" | "module" | "kind"> & Partial<Func>} described
   * @param {string} qualifier tells it from other functions of the same name
   */
  addFunc(described, qualifier) {
    const identity = `${described.name}\n${qualifier}`;
    let func = this.#byIdentity.get(identity);
    if (!func) {
      let key = hashOf(identity).toString(36);
      while (this.byKey.has(key)) key += "x";
      func = { id: this.funcs.length, key, own: false, wholeName: identity, ...described };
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
   * @param {number} firstPartner
   */
  #addFrames({ frames, strings, view }, languages, firstPartner) {
    const table = unpackTable(frames);
    table.line.forEach((line, row) => {
      const kind = table.inlined[row] ? INLINED : languages[table.language[row]];
      const own = table.own[row] === FRAME_OF_USER;
      const partner =
        table.partner?.[row] ? this.frames[firstPartner + table.partner[row] - 1] : undefined;
      const name = partner?.name ?? (strings[table.name[row]] || "[unknown]");
      const path = partner?.func.path ?? strings[table.path[row]];
      const func = this.addFunc({
        name: view.lines && line ? `${name}:${line}` : name,
        wholeName: `${name}\n${path}`, path, module: strings[table.module[row]], kind, own,
        endsTask: table.own[row] === FRAME_ENDS_TASK,
      }, path);
      this.frames.push({ func, line, kind, name });
      this.#usedKinds.add(kind);
      if (!own) this.#libraryKinds.add(kind);
    });
    this.hasBothOwners = this.funcs.some((func) => func.own) &&
      [...this.#libraryKinds].some((kind) => kind !== languages[LANGUAGE_MARKER] && !kind.kernel);
  }

  /**
   * Returns its index in `frames`.
   * @param {string} name
   */
  #addMarker(name) {
    const kind = this.markerKind;
    const func = this.addFunc({ name, path: "", module: "", kind }, "");
    return this.frames.push({ func, line: 0, kind, name }) - 1;
  }

  /**
   * Threads and tasks may each have lines of one function.
   * @param {Func} func
   * @param {import("./unpack.js").Listing} listing
   */
  #addListing({ wholeName }, listing) {
    const lines = new Map([...this.listings.get(wholeName)?.lines ?? [], ...listing.lines]);
    this.listings.set(wholeName, { ...listing, lines: [...lines].sort((a, b) => a[0] - b[0]) });
  }

  /**
   * As --mine leaves it.
   * @param {Stack} stack
   * @returns {Stack}
   */
  ownPartOf(stack) {
    const { frames } = this;
    const isMarker = (/** @type {number} */ frame) => frames[frame].kind === this.markerKind;
    if (stack.frames.every(isMarker)) return stack;
    const root = stack.frames[stack.frames.length - 1];
    const kept = stack.ownFrame < 0 ? [this.#libraryFrame]
      : [...stack.frames].filter((frame) => frames[frame].func.own || frames[frame].func.endsTask);
    if (frames[root].name === TRUNCATED_NAME) kept.push(root);
    const funcs = Uint32Array.from(kept, (frame) => frames[frame].func.id);
    return { ...stack, frames: Uint32Array.from(kept), funcs };
  }

  /**
   * Returns the recording's stacks.
   * @param {import("./unpack.js").PackedRecording} packed
   * @param {number} firstPartner for a baseline: where the frames of its profile start
   * @returns {Stack[]}
   */
  addStacks(packed, firstPartner) {
    const beforeFirst = this.frames.length - 1;
    const languages = packed.languages.map((language) => this.#addLanguage(language));
    this.#addFrames(packed, languages, firstPartner);
    this.markerKind = languages[LANGUAGE_MARKER];
    const truncation = this.#addMarker(TRUNCATED_NAME);
    this.#libraryFrame = this.#addMarker("[library code]");
    for (const listing of packed.sources ?? []) {
      this.#addListing(this.frames[beforeFirst + listing.frame].func, listing);
    }

    const { depth, truncated, leaf } = unpackTable(packed.stacks);
    const links = unpackTable(packed.links).frame;
    const funcOfFrame = Uint32Array.from(this.frames, (frame) => frame.func.id);
    const isOwn = Uint8Array.from(this.frames, (frame) => Number(frame.func.own));
    const frames = new Uint32Array(links.length + depth.length);
    const funcs = new Uint32Array(frames.length);
    let read = 0;
    let written = 0;
    return Array.from(depth, (count, row) => {
      const first = written;
      let ownFrame = -1;
      for (let i = 0; i < count + truncated[row]; i++, written++) {
        frames[written] = i < count ? beforeFirst + links[read++] : truncation;
        funcs[written] = funcOfFrame[frames[written]];
        if (ownFrame < 0 && isOwn[frames[written]]) ownFrame = frames[written];
      }
      return { frames: frames.subarray(first, written), funcs: funcs.subarray(first, written),
        ownFrame, leaf: leaf[row] };
    });
  }
}

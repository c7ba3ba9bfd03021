// Reads what the C files of export/html wrote. Ids start at 1, so id N is row N - 1, and a
// name is an index into `strings`. Times are microseconds.

/**
 * @template {string} Name
 * @typedef {Record<Name, string>} PackedTable
 */

/**
 * @template {string} Name
 * @typedef {Record<Name, Float64Array>} Table
 */

/**
 * @typedef {object} About
 * @property {"wall" | "cpu" | "gil" | "heap"} mode
 * @property {string} title
 * @property {string} host
 * @property {number} startedAt since 1970; 0 when unknown
 * @property {number} start
 * @property {number} end
 * @property {number} covered the time that its runs cover together
 * @property {string} [files] that a baseline was read from
 * @property {number} interval 0 if the runs differ in it
 * @property {number} heapInterval in bytes
 * @property {number} runs
 * @property {boolean} cutShort
 * @property {boolean} rounded the view's range, to windows
 * @property {boolean} tracksResident
 * @property {Record<string, number>} stats
 * @property {number[]} notices
 * @property {string} [taskKind] in a recording of tasks: "task", "goroutine" and so on
 * @property {number} [samplesPerRead] of tasks
 * @property {string} [usage] this and the next seven are sentences of export/remarks.c
 * @property {string} [signal]
 * @property {string} [starvation]
 * @property {string} [throttling]
 * @property {string} [unnamed]
 * @property {string} [resident] which of its growth is estimated, or has no stack
 * @property {string} [endedChildren]
 * @property {string} [loopBlocks]
 * @property {boolean} [restatedOutOfOrder] so the times of leaks may be those of blocks like them
 * @property {boolean} [queueingMatters] there is more than a trivial amount of queued time
 */

/** @typedef {"samples" | "tasks" | "rss" | "peak" | "live" | "alloc" | "leaked"} Metric */

/**
 * The options that the page was written with. What they leave out is not in it.
 * @typedef {object} View
 * @property {Metric} metric
 * @property {string} selection its other options, in words
 * @property {"self" | "total"} sort
 * @property {boolean} [rates]
 * @property {string} state
 * @property {number} from
 * @property {number} to
 * @property {boolean} split
 * @property {boolean} lines
 */

/**
 * @typedef {object} Language
 * @property {string} title
 * @property {boolean} interpreted its functions belong to source files, not to modules
 * @property {boolean} [kernel]
 * @property {number} hue
 * @property {number} chroma
 */

/**
 * The source of the function of a frame.
 * @typedef {object} Listing
 * @property {number} frame
 * @property {[number, string][]} lines numbers and text
 * @property {string} remark why there are none, or why they may mislead
 */

/**
 * @typedef {object} PackedRecording
 * @property {About} about
 * @property {View} view
 * @property {string[]} strings
 * @property {Language[]} languages by id, from 0, which is native code
 * @property {PackedTable<FrameColumn>} frames a baseline's have partners among the profile's
 * @property {PackedTable<"depth" | "truncated" | "leaf">} stacks leaf is of analysis/line_costs.h
 * @property {PackedTable<"frame">} links
 * @property {PackedTable<"pid" | "tid" | "name" | "command" | "idle" | "cgroup">} threads with no
 *   cgroup column if all are in one
 * @property {[number, string][]} briefCommands by the string of a command
 * @property {Listing[]} [sources]
 * @property {PackedTable<"thread" | "stack" | "state" | "syscall" | "waitsOn">} activities with
 *   no waitsOn column if no sample has one
 * @property {PackedTable<"start" | "length" | "activity" | "usec" | "samples" | "timed">} spans
 * @property {PackedTable<"time" | "anonymous" | "file" | "shared">} levels
 * @property {PackedTable<"time" | "activity" | "bytes">} growth
 * @property {PackedTable<import("./lasting.js").ChangeColumn>} [changes] if pages were tracked
 * @property {PackedTable<"from" | "to" | "thread" | "bytes">} jumps
 * @property {PackedTable<BlockColumn>} blocks
 * @property {PackedTable<"time" | "activity" | "bytes" | "size">} [leaks] the blocks that are live
 *   at the end of the recording, each at the time of its allocation
 * @property {{holders: PackedTable<HolderColumn>, locks: number[]}} [waits] the locks are strings
 * @property {PackedRecording} [tasks] each of its threads stands for a process
 */

/**
 * @typedef {"name" | "path" | "module" | "line" | "language" | "inlined" | "own" | "partner"}
 *   FrameColumn
 * @typedef {"start" | "end" | "activity" | "bytes" | "carried" | "atExit" | "recording" | "size"}
 *   BlockColumn
 * @typedef {"start" | "length" | "pid" | "stack" | "waitsOn" | "holder" | "tid" | "count"}
 *   HolderColumn those of struct holder_span
 */

const FIRST_DIGIT = "?".charCodeAt(0);
const DIGIT_BASE = 32;

/** @param {string} text */
function unpackColumn(text) {
  const digits = new TextEncoder().encode(text);
  let rows = 0;
  for (let at = 0; at < digits.length; at++) rows += Number(digits[at] < FIRST_DIGIT + DIGIT_BASE);
  const values = new Float64Array(rows);
  for (let row = 0, at = 0, value = 0; row < rows; row++) {
    let digit = digits[at++] - FIRST_DIGIT;
    const falls = digit & 1;
    let size = (digit & (DIGIT_BASE - 1)) >> 1;
    // A shift would cut the value to 32 bits.
    for (let scale = DIGIT_BASE / 2; digit >= DIGIT_BASE; scale *= DIGIT_BASE) {
      digit = digits[at++] - FIRST_DIGIT;
      size += (digit & (DIGIT_BASE - 1)) * scale;
    }
    values[row] = value += falls ? -size - 1 : size;
  }
  return values;
}

/**
 * @template {string} Name
 * @param {PackedTable<Name>} packed
 */
export function unpackTable(packed) {
  const columns = Object.entries(packed).map(([name, text]) => [name, unpackColumn(text)]);
  return /** @type {Table<Name>} */ (Object.fromEntries(columns));
}

/** @param {number} time */
export function unpackTime(time) {
  return time < 0 ? Infinity : time;
}

/**
 * The profile, and after it the baseline if there is one.
 * @param {string} base64
 * @returns {Promise<PackedRecording[]>}
 */
export function unpackRecordings(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(json).json();
}

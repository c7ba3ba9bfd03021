// Numbers and names as text. Amounts and shares read as they do in `sprof report`.

const BYTE_UNITS = ["KiB", "MiB", "GiB", "TiB", "PiB"];
const GROUPED = new Intl.NumberFormat("en-US");

/**
 * Rounds as printf does: a value exactly halfway goes to the even digit.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const halfway = (value * 2 ** (decimals + 1)) % 2 === 1;
  const scale = 10 ** decimals;
  return (halfway ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(decimals);
}

/** @param {number} value */
function threeDigits(value) {
  return fixed(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
}

/** @param {number} usec */
export function formatDuration(usec) {
  if (usec < 1000) return usec ? `${Math.round(usec)} µs` : "0";
  if (usec >= 999500) return `${threeDigits(usec / 1e6)} s`;
  return `${usec % 1000 ? threeDigits(usec / 1000) : usec / 1000} ms`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  if (bytes < 1024) return bytes ? `${bytes} B` : "0";
  let value = bytes / 1024;
  let unit = 0;
  for (; value >= 1023.5 && unit < BYTE_UNITS.length - 1; unit++) value /= 1024;
  return `${threeDigits(value)} ${BYTE_UNITS[unit]}`;
}

/**
 * A time since the start, in full, so that it can be given to --from or --to.
 * @param {number} usec
 */
export function formatInstant(usec) {
  return `${Math.round(usec) / 1e6} s`;
}

/**
 * The same to the millisecond, as `sprof report` has it.
 * @param {number} usec
 */
export function formatRoughInstant(usec) {
  return `${(Math.floor(usec / 1000) / 1000).toFixed(3)} s`;
}

/** @param {import("./recording.js").Range} range */
export function formatRange({ from, to }) {
  return `${formatInstant(from)} – ${formatInstant(to)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  if (!part) return "0%";
  const percent = (100 * part) / whole;
  return percent < 0.05 ? "<0.1%" : `${fixed(percent, 1)}%`;
}

/**
 * @param {number} change
 * @param {(size: number) => string} format
 */
export function formatSigned(change, format) {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + format(Math.abs(change));
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
  if (!before) return "new";
  if (after >= 10 * before) return `×${Math.round(after / before)}`;
  return formatSigned(Math.round(100 * (after / before - 1)), (size) => `${size}%`);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${GROUPED.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A mean number of tasks.
 * @param {number} count
 */
export function formatAverage(count) {
  if (count >= 99.95) return GROUPED.format(Math.round(count));
  return count < 0.005 ? (count ? "<0.01" : "0") : threeDigits(count);
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * A name, then ever shorter forms: without parameters and template arguments, and without scopes.
 * @param {string} name
 */
export function shorterNames(name) {
  let bare = name;
  for (let before = ""; before !== bare;) {
    before = bare;
    bare = bare.replace(/(?<=\w)(?<!operator)(<[^<>()]*>|\([^<>()]*\))/g, "");
  }
  const scopes = bare.split("::");
  return [name, bare, scopes.slice(-2).join("::"), scopes[scopes.length - 1] || bare];
}

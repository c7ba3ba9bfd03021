// Finding and making elements. Strings only ever become text nodes.

/**
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function byId(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {string} text
 * @param {() => void} onClick
 */
export function button(className, text, onClick) {
  const made = element("button", className, text);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Gives keys their actions. What is typed into a field, or with Ctrl or the like, is left alone.
 * @param {HTMLElement} target
 * @param {Record<string, ((event: KeyboardEvent) => void) | undefined>} actions
 */
export function onKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const inField = event.target instanceof Element && event.target.matches("input, select");
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    if (inField && event.key !== "Escape") return;
    event.preventDefault();
    action(event);
  });
}

/** In a narrow window they lie over the bottom of the page. */
export function detailsFloat() {
  return getComputedStyle(byId("details", HTMLElement)).position === "fixed";
}

/** Where the window ends, or the details begin to cover it. */
export function visibleBottom() {
  const details = byId("details", HTMLElement);
  return !details.hidden && detailsFloat() ? details.getBoundingClientRect().top : innerHeight;
}

/**
 * Scrolls the page until a row is in the window, and not under the details.
 * @param {number} bottom of the row, in the window
 * @param {number} height
 */
export function keepAboveDetails(bottom, height) {
  if (detailsFloat()) scrollBy(0, Math.max(bottom - visibleBottom(), Math.min(bottom - height, 0)));
}

/**
 * Tells a screen reader what the keyboard reached on a canvas.
 * @param {string} text
 */
export function announce(text) {
  byId("announcement", HTMLElement).textContent = text;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}

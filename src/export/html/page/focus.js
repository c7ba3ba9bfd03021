// Keeps the keyboard's focus in its place while that is rebuilt, or hidden for a time.

/**
 * Finds the element, or what has taken its place.
 * @param {Element} element
 * @returns {() => (Element | null)[]}
 */
function successorsOf(element) {
  const body = element.closest("tbody")?.id;
  if (body && element instanceof HTMLElement) {
    const { key } = element.dataset;
    return () => [`#${body} [data-key="${key}"]`, `#${body} [data-key]`, "#close-details"]
      .map((selector) => document.querySelector(selector));
  }
  return () => [element.id ? document.getElementById(element.id) : element,
    element.closest(".choice") && document.querySelector("#metric [aria-pressed=true]")];
}

/**
 * This needs no layout, as asking the browser would.
 * @param {Element | null} element
 */
function isShown(element) {
  return element !== null && element.isConnected && !element.closest("[hidden]");
}

function focused() {
  const { activeElement, body } = document;
  return activeElement !== body && isShown(activeElement) ? activeElement : null;
}

export class Focus {
  /** @type {(() => (Element | null)[]) | null} */
  #successors = null;

  constructor() {
    addEventListener("pointerdown", () => (this.#successors = null));
  }

  /** Call it before a drawing, and `restore` after. */
  remember() {
    const element = focused();
    if (element) this.#successors = successorsOf(element);
  }

  restore() {
    const next = this.#successors && !focused() && this.#successors().find(isShown);
    if (next instanceof HTMLElement) next.focus({ preventScroll: true });
    if (focused()) this.#successors = null;
  }
}

// A canvas that scrolls. It is only as large as what is visible, however tall the drawing is.

import { element } from "./dom.js";

const FONT = "12px system-ui, sans-serif";
const NARROWEST_CHARACTER = 3;

export class Surface {
  /**
   * @param {HTMLElement} scroller
   * @param {() => void} repaint
   */
  constructor(scroller, repaint) {
    this.scroller = scroller;
    this.canvas = element("canvas", "");
    this.content = element("div", "", this.canvas);
    this.scroller.append(this.content);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.width = 0;
    this.top = 0;
    this.bottom = 0;
    this.scroller.addEventListener("scroll", repaint);
    new ResizeObserver(() => this.#resized() && requestAnimationFrame(repaint))
      .observe(this.scroller);
  }

  #resized() {
    return this.width !== this.scroller.clientWidth ||
      this.bottom - this.top !== this.scroller.clientHeight;
  }

  /**
   * Clears the canvas for a drawing of this height, whose rows from `top` to `bottom` show.
   * @param {number} height
   */
  begin(height) {
    const { scroller, canvas, context } = this;
    this.content.style.height = `${height}px`;
    this.width = scroller.clientWidth;
    this.top = scroller.scrollTop;
    this.bottom = this.top + scroller.clientHeight;

    const shown = Math.min(height, scroller.clientHeight);
    canvas.style.height = `${shown}px`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(shown * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.translate(0, -this.top);
    context.font = FONT;
    context.textBaseline = "middle";
    return context;
  }

  /**
   * Where in the drawing the pointer is.
   * @param {MouseEvent} event
   */
  pointOf(event) {
    const box = this.content.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  /**
   * Scrolls until these rows show.
   * @param {number} top
   * @param {number} bottom
   */
  reveal(top, bottom) {
    if (top < this.top) this.scroller.scrollTop = top;
    else if (bottom > this.bottom) this.scroller.scrollTop += bottom - this.bottom;
  }

  /**
   * Writes as much of the text as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  label(text, x, y, room) {
    let kept = text.slice(0, Math.ceil(room / NARROWEST_CHARACTER));
    let width = this.context.measureText(kept).width;
    for (let length = kept.length; width > room; width = this.context.measureText(kept).width) {
      length = Math.min(length - 1, Math.floor((length * room) / width));
      if (length < 2) return;
      kept = `${text.slice(0, length)}…`;
    }
    this.context.fillText(kept, x, y);
  }
}

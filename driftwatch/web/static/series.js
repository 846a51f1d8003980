// One stream's history, as web/series.py packs it. A position is a window's place in it, from 0.

import { period } from "./format.js";
import { timeline } from "./timeline.js";

const MISSING = 0xffff;

export class Series {
  #classes = new Map();

  constructor(packed) {
    Object.assign(this, packed);
    this.length = this.windows.number.length;
    this.axis = timeline(this.windows);
  }

  /** A class's shares by field, each an array by position with null for none; and where it was `shifted`. */
  of(name) {
    if (!this.#classes.has(name)) {
      const index = this.classes.indexOf(name);
      const fields = Object.entries(this.shares).map(([field, packed]) => [field, this.#unpack(packed[index])]);
      this.#classes.set(name, { ...Object.fromEntries(fields), shifted: new Set(this.shifted[index]) });
    }
    return this.#classes.get(name);
  }

  #unpack(text) {
    const bytes = atob(text);
    const shares = Array.from({ length: bytes.length / 2 }, (_, at) => {
      const code = bytes.charCodeAt(2 * at) + 256 * bytes.charCodeAt(2 * at + 1);
      return code === MISSING ? null : Math.sin(code / (MISSING - 1) * Math.PI / 2) ** 2;
    });
    return shares.length === this.length ? shares : Array(this.length).fill(shares[0]);
  }

  /** The time that these windows cover, or else their numbers. */
  period(first, last = first) {
    const { number, start, end } = this.windows;
    const times = [start, end].flatMap((column) => column.slice(first, last + 1)).filter((time) => time !== null);
    if (times.length) return period(times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b)));
    return first === last ? `window ${number[first]}` : `windows ${number[first]} to ${number[last]}`;
  }
}

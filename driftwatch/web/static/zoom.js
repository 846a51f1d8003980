// Between a range of windows and the `from` and `to` of an address.

import { iso, period } from "./format.js";

export const NO_ZOOM = { from: null, to: null, window: null };

export function zoomAddress({ axis, windows }, first, last) {
  if (!axis.ordered) return { from: windows.number[first], to: windows.number[last] };
  return { from: iso(Math.floor(1000 * windows.start[first]) / 1000), to: iso(Math.ceil(1000 * windows.end[last]) / 1000) };
}

/** The positions that an address asks for, and a `notice` if they cannot all be given. */
export function zoomRange(series, { from, to }) {
  const all = { first: 0, last: series.length - 1, zoomed: false };
  if (!from && !to) return all;
  const byNumber = [from, to].every((bound) => !bound || /^\d+$/.test(bound));
  const read = (bound, otherwise) => (!bound ? otherwise : byNumber ? Number(bound) : utcSeconds(bound));
  const [low, high] = [read(from, -Infinity), read(to, Infinity)];
  if (!(low <= high)) return { ...all, notice: "The range in this address cannot be read, so all windows are shown." };

  const { number, start } = series.windows;
  const places = byNumber ? number : series.axis.middles;
  const inside = (place) => place >= low && place <= high;
  const [first, last] = [places.findIndex(inside), places.findLastIndex(inside)];
  const asked = !from || !to ? "" : ` (${byNumber ? `windows ${from} to ${to}` : period(low, high)})`;
  if (first < 0) {
    return { ...all, notice: `The windows at this address${asked} are gone, or never were. All that remain are shown.` };
  }
  const isCut = from && first === 0 && number[0] > 0 && low < (byNumber ? number[0] : start[0] - 0.002);
  return { first, last, zoomed: true, notice: isCut && `The earliest windows at this address${asked} are gone.` };
}

/** A time typed without a zone is in UTC, like all others on the page. */
const utcSeconds = (text) => Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text) / 1000;

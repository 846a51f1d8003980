// A chart's two axes.

import { clock, month, percent, shortDay } from "./format.js";
import { FONT, colour } from "./marks.js";

const LOOK = {
  font: `12px ${FONT}`,
  stroke: () => colour("muted"),
  ticks: { show: false },
  grid: { stroke: () => colour("grid"), width: 1 },
};
const DAY = 86400;

export const shareAxis = { ...LOOK, size: 56, space: 26, values: (_, ticks) => ticks.map((tick) => percent(tick, 4)) };

/** From 0; but for a class that is always most of the traffic, from 100% down, or its line would be flat. */
export function shareRange(shares) {
  const [least, most] = [Math.min(...shares), Math.max(...shares)];
  const room = (share) => Math.min(1, Math.max(0.001, 1.1 * share));
  return least > 0.75 ? [1 - room(1 - least), 1] : [0, room(most)];
}

/** `scene` gives what is being drawn, which changes while the axis lasts. */
export function windowAxis(scene) {
  const axis = { ...LOOK, size: 28, gap: 9, space: 80 };
  if (scene().series.axis.timed) return { ...axis, values: timeTicks };
  return { ...axis, splits: (plot) => evenSplits(plot, scene()), values: (_, ticks) => evenTicks(ticks, scene().series) };
}

function timeTicks(_plot, ticks, _axis, _space, step) {
  if (step >= 28 * DAY) return ticks.map(month);
  return ticks.map((seconds) => (seconds % DAY === 0 ? shortDay(seconds) : clock(seconds, step >= 60 ? DAY : 2 * step)));
}

function evenSplits(plot, { series: { axis }, first, last }) {
  const ticks = Math.max(1, Math.floor(plot.width / (axis.forward ? 190 : 100)));
  const [left, right] = axis.span(first, last);
  const places = Array.from({ length: ticks }, (_, tick) => left + (tick + 0.5) * (right - left) / ticks);
  return [...new Set(places.map((place) => axis.x[axis.nearest(place)]))];
}

function evenTicks(ticks, { axis, windows }) {
  const positions = ticks.map(axis.nearest);
  if (!axis.forward) return positions.map((at) => windows.number[at]);
  const times = positions.map((at) => windows.start[at]);
  const closest = Math.min(...times.slice(1).map((time, index) => time - times[index]));
  return times.map((time) => `${shortDay(time)} ${clock(time, closest)}`);
}

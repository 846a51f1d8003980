// What is painted on a chart beside its lines. `scene` is {series, shares, groups, peaks, first, last, picked}.

import { duration } from "./format.js";
import { centre, mean, positions } from "./points.js";

export const FONT = "system-ui, sans-serif";
const MISFIT_STRIP = 5;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function painter(plot, paint) {
  const { left, width } = plot.bbox;
  const x = (value) => Math.round(Math.min(left + width, Math.max(left, plot.valToPos(value, "x", true))));
  plot.ctx.save();
  plot.ctx.font = `${11 * devicePixelRatio}px ${FONT}`;
  plot.ctx.setLineDash([]);
  paint({ ctx: plot.ctx, x, y: (share) => plot.valToPos(share, "y", true), px: devicePixelRatio, ...plot.bbox });
  plot.ctx.restore();
}

/** A group is the paler, the fewer of its windows pass `test`. */
function shade({ ctx, x, px }, { series, groups }, test, top, height) {
  for (const group of groups) {
    const part = positions(group).filter(test).length / (group.last - group.first + 1);
    if (!part) continue;
    const [from, to] = series.axis.span(group.first, group.last).map(x);
    ctx.globalAlpha = 0.4 + 0.6 * part;
    ctx.fillRect(from, top, to - from || px, height);
  }
  ctx.globalAlpha = 1;
}

// Then dots go behind the line, or they would hide it.
const isDense = ({ px, width }, { groups }) => groups.length * 8 * px > width;

export function paintBehind(plot, scene) {
  painter(plot, (pen) => {
    const { ctx, x, px, top, height } = pen;
    const { axis } = scene.series;
    ctx.fillStyle = colour("shift-area");
    shade(pen, scene, (at) => scene.shares.shifted.has(at), top, height);
    if (isDense(pen, scene)) truths(pen, scene);
    [ctx.fillStyle, ctx.textAlign] = [colour("muted"), "center"];
    for (const { first } of scene.groups.filter((group) => group.afterBreak)) {
      const [from, to] = [axis.span(first - 1, first - 1)[1], axis.span(first, first)[0]].map(x);
      const [start, end] = axis.breaks.get(first);
      const words = ["no records", duration(end - start)];
      if (words.some((text) => ctx.measureText(text).width > to - from)) continue;
      words.forEach((text, line) => ctx.fillText(text, (from + to) / 2, top + (12 + 13 * line) * px));
    }
  });
}

export function paintOver(plot, scene) {
  painter(plot, (pen) => {
    pen.ctx.fillStyle = colour("misfit");
    shade(pen, scene, (at) => scene.series.windows.misfit[at], pen.top + pen.height, MISFIT_STRIP * pen.px);
    peaks(pen, scene);
    if (!isDense(pen, scene)) truths(pen, scene);
    events(pen, scene);
    if (scene.picked !== null) rule(pen, scene.series.axis.x[scene.picked], "text", []);
  });
}

/** A stalk up or down to each peak that the mean of its group would hide. */
function peaks({ ctx, x, y, px }, { series, shares, groups, peaks }) {
  ctx.fillStyle = colour("estimate");
  for (const at of peaks) {
    const group = groups.find(({ last }) => last >= at);
    const level = y(mean(series, shares.prevalence, group));
    ctx.fillRect(x(centre(series, group)), level, px, y(shares.prevalence[at]) - level);
  }
}

/** A dot for the share by full labels; a diamond with its interval for the share by an audit. */
function truths({ ctx, x, y, px, width }, { series, shares, groups }) {
  const size = (isDense({ px, width }, { groups }) ? 1.5 : 2.5) * px;
  const [dots, diamonds] = [new Path2D(), new Path2D()];
  for (const group of groups) {
    const at = x(centre(series, group));
    const [actual, audited, lower, upper] = [shares.actual, shares.audited, shares.auditedLower, shares.auditedUpper]
      .map((column) => mean(series, column, group));
    if (actual !== null) {
      dots.moveTo(at, y(actual));
      dots.arc(at, y(actual), size, 0, 2 * Math.PI);
    }
    if (audited === null) continue;
    diamonds.moveTo(at, y(audited) - 1.5 * size);
    for (const [across, down] of [[1, 0], [0, 1], [-1, 0]]) diamonds.lineTo(at + 1.5 * size * across, y(audited) + 1.5 * size * down);
    if (size > 2 * px) diamonds.rect(at - px / 2, y(upper), px, y(lower) - y(upper));
  }
  for (const [path, fill] of [[diamonds, "audited"], [dots, "actual"]]) {
    ctx.fillStyle = colour(fill);
    ctx.fill(path);
  }
}

/** Each has the number that it has in the list under the charts. */
function events(pen, { series, first, last }) {
  [pen.ctx.fillStyle, pen.ctx.textAlign] = [colour("text"), "left"];
  let taken = -Infinity;
  series.events.forEach(({ position }, index) => {
    if (position < first || position > last) return;
    const [place] = series.axis.span(position, position);
    rule(pen, place, "muted", [2, 2]);
    if (pen.x(place) < taken) return;
    pen.ctx.fillText(index + 1, pen.x(place) + 3 * pen.px, pen.top + 8 * pen.px);
    taken = pen.x(place) + 16 * pen.px;
  });
}

function rule({ ctx, x, px, top, height }, place, stroke, dashes) {
  [ctx.strokeStyle, ctx.lineWidth] = [colour(stroke), px];
  ctx.setLineDash(dashes.map((dash) => dash * px));
  ctx.beginPath();
  ctx.moveTo(x(place), top);
  ctx.lineTo(x(place), top + height);
  ctx.stroke();
}

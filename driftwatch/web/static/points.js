// What a chart draws of a class: a point for each window, or for several where they would crowd.

// Pixels. Closer points than this make a solid block of a noisy line.
const SPACING = 4;

/** Groups of consecutive positions, as {first, last, afterBreak}. */
export function groups({ axis }, first, last, width) {
  const [left, right] = axis.span(first, last);
  const least = SPACING * (right - left) / width;
  const crowded = (last - first + 1) * SPACING > width;
  const found = [];
  for (let at = first; at <= last; at++) {
    const group = found.at(-1);
    const silence = group && axis.breaks.has(at) ? axis.span(at, at)[0] - axis.span(at - 1, at - 1)[1] : -1;
    const afterBreak = silence >= (crowded ? least / 2 : 0);
    if (crowded && group && !afterBreak && axis.x[at] - axis.x[group.first] < least) group.last = at;
    else found.push({ first: at, last: at, afterBreak });
  }
  return found;
}

/** Over the group's records. */
export function mean(series, column, { first, last }) {
  let [total, records] = [0, 0];
  for (let at = first; column && at <= last; at++) {
    if (column[at] === null) continue;
    total += column[at] * series.windows.records[at];
    records += series.windows.records[at];
  }
  return records ? total / records : null;
}

export const centre = ({ axis }, { first, last }) => (axis.x[first] + axis.x[last]) / 2;

export const positions = ({ first, last }) => Array.from({ length: last - first + 1 }, (_, step) => first + step);

/**
 * uPlot's columns: x, then each of `columns`. A line runs on to the edges of its first and last window,
 * so that one window alone can be seen, and a null breaks it.
 */
export function lines(series, found, columns, pixel) {
  const rows = [];
  found.forEach((group, index) => {
    const values = columns.map((column) => mean(series, column, group));
    const [x, [left, right]] = [centre(series, group), series.axis.span(group.first, group.last)];
    const isLast = found[index + 1]?.afterBreak ?? true;
    if (index === 0 || group.afterBreak) rows.push([Math.max(Math.min(left, x - pixel), rows.at(-1)?.[0] ?? -Infinity), ...values]);
    rows.push([Math.max(x, rows.at(-1)[0]), ...values]);
    const edge = Math.max(right, x + pixel, rows.at(-1)[0]);
    if (isLast) rows.push([edge, ...values], [edge, ...values.map(() => null)]);
  });
  return rows[0].map((_, column) => rows.map((row) => row[column]));
}

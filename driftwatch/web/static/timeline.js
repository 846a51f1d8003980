// Where each window sits on the horizontal axis, and where records stopped.

// A window that goes by count and takes this many times as long as those beside it was open through an outage.
const STRETCHED = 3;
// Times may be given in whole seconds, so a shorter silence may be none.
const LEAST_SILENCE = 2;
// A silence that would take more of the axis than this, and flatten all the rest, is drawn shorter.
const WIDEST_BREAK = 0.8;

const median = (values) => [...values].sort((a, b) => a - b)[(values.length - 1) >> 1] ?? 0;
const steps = (values) => values.slice(1).map((value, index) => value - values[index]);

/**
 * `x` is event time if `timed`; otherwise windows are evenly spaced. `breaks` maps the position of each
 * window that follows a silence to its [start, end]. `ordered` says that times tell the windows apart.
 */
export function timeline({ start, end }) {
  const dated = start.every((time) => time !== null);
  const middles = dated ? start.map((time, at) => (time + end[at]) / 2) : [];
  const forward = dated && steps(middles).every((step) => step >= 0);
  const ordered = dated && steps(middles).every((step) => step > 0);
  const { begins, breaks } = dated ? silences(start, end, middles) : { breaks: new Map() };

  const times = ordered ? begins.map((time, at) => (time + end[at]) / 2) : [];
  const widest = (times.at(-1) - times[0]) * (times.length > 10 ? WIDEST_BREAK : 1);
  const timed = times.length > 1 && steps(times).every((step) => step > 0 && step <= widest);
  const x = timed ? times : evenly(start.length, breaks);
  const usual = timed ? median(steps(x)) : 1;

  // A window reaches halfway to its neighbour, but not into a silence.
  const reach = (at, side) => {
    const neighbour = x[at + side];
    if (neighbour !== undefined && !breaks.has(Math.max(at, at + side))) return (x[at] + neighbour) / 2;
    return x[at] + side * (timed ? (end[at] - begins[at]) || usual / 4 : 1) / 2;
  };
  const span = (from, to) => [reach(from, -1), reach(to, 1)];
  return { x, timed, ordered, forward, middles, breaks, span, nearest: (value) => nearest(x, value) };
}

function silences(start, end, middles) {
  const lengths = start.map((time, at) => end[at] - time);
  // Of very few windows, the usual step may be the outage itself.
  const usual = (start.length < 4 && median(lengths)) || median(steps(middles).map(Math.abs));
  const beside = (at) => Math.max(usual, lengths[at - 1] ?? 0, lengths[at + 1] ?? 0);
  // When such a window's records came is not known. It was judged at its end, and is drawn there.
  const begins = start.map((time, at) => (lengths[at] > STRETCHED * beside(at) + LEAST_SILENCE ? end[at] - usual : time));
  const breaks = new Map();
  let latest = end[0];
  for (let at = 1; at < start.length; at++) {
    const neighbours = Math.max(usual, end[at - 1] - begins[at - 1], end[at] - begins[at]);
    const isMissed = middles[at] - middles[at - 1] > 1.5 * usual;
    if (isMissed && begins[at] - latest > Math.max(LEAST_SILENCE, 0.9 * neighbours)) breaks.set(at, [latest, begins[at]]);
    latest = Math.max(latest, end[at]);
  }
  return { begins, breaks };
}

function evenly(windows, breaks) {
  const room = Math.max(1, 0.1 * windows / Math.max(1, breaks.size));
  let taken = 0;
  return Array.from({ length: windows }, (_, at) => at + (taken += breaks.has(at) ? room : 0));
}

function nearest(sorted, value) {
  let [low, high] = [0, sorted.length - 1];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle;
    else high = middle;
  }
  return value - sorted[low] < sorted[high] - value ? low : high;
}

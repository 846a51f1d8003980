// Numbers and times on charts. Whole sentences come from Python, whose verdicts/wording.py rounds alike.

/** Enough for two figures of a rare class, or of what a common one leaves. */
function decimals(share) {
  const points = 100 * Math.min(share, 1 - share);
  return points >= 1e-4 ? Math.min(4, Math.max(0, 1 - Math.floor(Math.log10(points) + 1e-3))) : 0;
}

export const percent = (share, digits = decimals(share)) => `${Number((100 * share).toFixed(digits))}%`;

export function withInterval(share, lower, upper) {
  const width = Math.min(0.5, upper - lower);
  let digits = width > 0 ? Math.min(decimals(width), decimals((lower + upper) / 2)) : decimals(share);
  if (width > 0 && 100 * width < 2 * 10 ** -digits) digits += 1;
  const [middle, low, high] = [share, lower, upper].map((value) => (100 * value).toFixed(digits));
  return `${middle}% (${low} to ${high})`;
}

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export function duration(seconds) {
  const [size, unit] = [[86400, "day"], [3600, "hour"], [60, "minute"]].find(([size]) => seconds >= 2 * size)
    ?? [1, "second"];
  return count(Math.max(0, Math.floor(seconds / size)), unit);
}

function utc(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (seconds) => format.format(seconds * 1000);
}

export const shortDay = utc({ day: "numeric", month: "short" });
export const month = utc({ month: "short", year: "numeric" });
const day = utc({ day: "numeric", month: "long", year: "numeric" });

export const iso = (seconds) => new Date(seconds * 1000).toISOString().replace(".000Z", "Z");

/** The time of day, exact enough to tell apart two that are `apart` seconds from each other. */
export function clock(seconds, apart) {
  return new Date(seconds * 1000).toISOString().slice(11, apart >= 600 ? 16 : apart >= 2 || apart === 0 ? 19 : 23);
}

export function period(start, end) {
  const [from, to] = [start, end].map((time) => clock(time, end - start));
  if (start === end) return `${day(start)} ${from} UTC`;
  return `${day(start)} ${from} to ${day(start) === day(end) ? "" : `${day(end)} `}${to} UTC`;
}

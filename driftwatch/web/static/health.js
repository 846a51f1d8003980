// Whether the monitor itself works: sources, and dropped records.

import { badge, byId, h, named, show } from "./dom.js";
import { count, number } from "./format.js";

const line = (label, value, kind = "") => h("li", { class: kind }, h("span", {}, label), h("span", {}, value));

const byNumber = (counts) => Object.entries(counts).sort((a, b) => b[1] - a[1]);

/** A tally is {name, records, dropped}: the records used, and the others by reason. */
export function tallyList({ name, records, dropped, late, waiting }) {
  const reasons = byNumber(dropped);
  return h("ul", { class: "facts" },
    line(named(name), `${number(records)} used`),
    reasons.map(([reason, records]) => line(reason, `${number(records)} dropped`, "dropped")),
    reasons.length === 0 && line("", "none dropped", "muted"),
    waiting > 0 && line("in open windows", number(waiting), "muted"),
    late > 0 && line("late, and reported apart", number(late), "muted"));
}

export function showProblems(problems) {
  show(byId("problems"), problems.map((problem) => h("p", { class: "problem" }, problem)));
}

function sourceLines({ name, up, behind, lag, lost }) {
  const unread = lag > 0 && h("span", { class: "muted" }, `${count(lag, "record")} to read `);
  return [
    line(named(name), [unread, badge(!up ? "Down" : behind ? "Behind" : "Up")]),
    lost > 0 && line("deleted before they were read", number(lost), "dropped"),
  ];
}

export function showHealth(status) {
  const strayLine = ([reason, records]) => (reason === "other_model"
    ? line("For other models", `${number(records)} skipped`, "muted")
    : line(`${reason}, no model`, `${number(records)} dropped`, "dropped"));
  show(
    byId("health"),
    h("h2", {}, "Sources"),
    h("ul", { class: "facts" }, status.sources.map(sourceLines)),
    h("h2", {}, "Records since the daemon started"),
    status.models.map(tallyList),
    h("ul", { class: "facts" }, byNumber(status.unrouted).map(strayLine)),
  );
}

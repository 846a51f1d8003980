// Under the charts: the shifts, and what changed when.

import { address, go } from "./address.js";
import { badge, byId, h, show } from "./dom.js";
import { number } from "./format.js";

const FIRST_SHIFTS = 10;

export function showLists(series, whole) {
  showShifts(series?.shifts ?? [], whole);
  showEvents(series?.events ?? []);
}

export const shiftText = (shift) => [
  h("span", {}, shift.what, shift.misfit && badge("Unreliable"), shift.carriers && h("span", { class: "carriers muted" }, shift.carriers)),
  h("span", { class: "muted" }, shift.when),
];

/** `shifts` come largest first. An address that names an order lists them all. */
function showShifts(shifts, whole) {
  const order = address().shifts;
  const ordered = order === "date" ? [...shifts].sort((a, b) => b.first - a.first) : shifts;
  const listed = order || whole ? ordered : ordered.slice(0, FIRST_SHIFTS);
  const indices = new Map(shifts.map((shift, index) => [shift, index]));
  const row = (shift) => h("li", { "data-key": shift.key }, h("button", { "data-shift": indices.get(shift) }, shiftText(shift)));
  byId("episodes").hidden = shifts.length === 0;
  show(byId("shifts-title"), listed.length < shifts.length
    ? `The ${listed.length} largest of ${number(shifts.length)} shifts`
    : `Shifts, ${order === "date" ? "latest" : "largest"} first`);
  show(byId("shifts"), listed.map(row));
  byId("shift-order").hidden = shifts.length < 2;
  show(byId("shift-order"), order === "date" ? "By size" : "By date");
  byId("more-shifts").hidden = listed.length === shifts.length;
  show(byId("more-shifts"), `Show all ${number(shifts.length)} shifts`);
}

function showEvents(events) {
  const row = ({ text, when }) => h("li", {}, `${text}, `, h("span", { class: "muted" }, when));
  show(byId("events"), events.length > 0 && [h("h2", {}, "Changes, as numbered on the charts"), h("ol", {}, events.map(row))]);
}

byId("shift-order").addEventListener("click", () => go({ shifts: address().shifts === "date" ? "size" : "date" }, { replace: true }));
byId("more-shifts").addEventListener("click", () => go({ shifts: "size" }, { replace: true }));

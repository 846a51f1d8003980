// The charts of one model or segment, as the address asks for them.

import { address, go } from "./address.js";
import { ClassChart } from "./chart.js";
import { arrange, byId, matches, show } from "./dom.js";
import { count, duration, number, period } from "./format.js";
import { showLists } from "./lists.js";
import { NO_ZOOM, zoomAddress, zoomRange } from "./zoom.js";

const FEW_CLASSES = 4;
const FIRST_CLASSES = 12;

const charts = new Map();
let series = null;
let drawn = null;

const actions = {
  zoom: (first, last, picked) => go({ ...zoomAddress(series, first, last), window: series.windows.number[picked] }),
  unzoom: () => go(NO_ZOOM),
  pick: (position) => go({ window: series.windows.number[position] }, { replace: true }),
};

export const isPrinting = () => document.documentElement.classList.contains("printing");

/** `newSeries` is null for a stream without a history. */
export function showHistory(newSeries) {
  const wanted = `${location.hash} ${isPrinting()} ${matchMedia("(prefers-color-scheme: dark)").matches}`;
  if (newSeries === series && wanted === drawn) return;
  [series, drawn] = [newSeries, wanted];
  byId("history").hidden = !series;
  showLists(series, isPrinting());
  if (series) drawCharts(address());
}

/** A few classes keep their places, rarest first. Of many, those with the largest shifts in view come first. */
function orderedClasses({ classes, shifts, rarestFirst, length }, { first, last }, picked) {
  if (classes.length <= FEW_CLASSES) return rarestFirst;
  const inView = shifts.filter((shift) => shift.first <= last && shift.last >= first);
  const ongoing = inView.filter((shift) => shift.last === length - 1);
  const rest = [...classes].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  const shifted = [...ongoing, ...inView].map((shift) => shift.name);
  return [...new Set([...classes.filter((name) => name === picked), ...shifted, ...rest])];
}

function drawCharts(view) {
  const range = zoomRange(series, view);
  const position = view.window ? series.windows.number.lastIndexOf(Number(view.window), range.last) : -1;
  const picked = position >= range.first ? position : null;
  const classes = orderedClasses(series, range, view.class);
  const found = classes.filter((name) => matches(name, view.find ?? ""));
  const shown = view.all || isPrinting() ? found : found.slice(0, FIRST_CLASSES);

  const notice = range.notice
    || (view.class && !classes.includes(view.class) && `There is no class “${view.class}”.`)
    || (view.window && picked === null && `Window ${view.window} is gone, or is not in this range.`);
  show(byId("address-notice"), notice);
  showControls(view, range, { classes, found, shown });
  show(byId("axis-note"), found.length ? axisNote(range) : "No class matches.");

  placeCharts(shown);
  for (const [name, chart] of charts) {
    chart.element.classList.toggle("picked", name === view.class);
    chart.draw({ series, first: range.first, last: range.last, picked });
  }
}

function showControls(view, range, { classes, found, shown }) {
  byId("charts").classList.toggle("many", classes.length > FEW_CLASSES);
  byId("class-filter").hidden = classes.length <= FIRST_CLASSES && !view.find;
  if (byId("class-filter").value !== (view.find ?? "")) byId("class-filter").value = view.find ?? "";
  byId("unzoom").hidden = !range.zoomed && !range.notice;
  byId("more-classes").hidden = shown.length === found.length;
  show(byId("more-classes"), `Show all ${number(found.length)} classes`);
  show(byId("expected-name"), series.followsBaseline ? "Baseline" : "Expected");
  byId("key-actual").hidden = !series.shares.actual;
  byId("key-audited").hidden = !series.shares.audited;
  byId("key-misfit").hidden = !series.windows.misfit.includes(true);
}

function axisNote({ first, last, zoomed }) {
  const { timed, forward, breaks } = series.axis;
  const spacing = timed || first === last ? "" : forward ? ", evenly spaced" : ", by window number";
  const silences = [...breaks].filter(([at]) => at > first && at <= last).map(([, times]) => times);
  const [longest] = silences.sort((a, b) => (b[1] - b[0]) - (a[1] - a[0]));
  return [
    `${zoomed ? "Zoomed in on" : "Showing"} ${count(last - first + 1, "window")}${spacing}: ${series.period(first, last)}.`,
    longest && ` ${silences.length > 1 ? `Longest of ${number(silences.length)} breaks` : "Break"} in the records:`
      + ` ${duration(longest[1] - longest[0])}, ${period(...longest)}.`,
  ];
}

function placeCharts(names) {
  for (const [name, chart] of charts) {
    if (names.includes(name)) continue;
    chart.destroy();
    charts.delete(name);
  }
  for (const name of names) if (!charts.has(name)) charts.set(name, new ClassChart(name, actions));
  arrange(byId("charts"), names.map((name) => charts.get(name).element));
}

byId("episodes").addEventListener("click", (event) => {
  const shift = series.shifts[event.target.closest("[data-shift]")?.dataset.shift];
  if (!shift) return;
  const margin = Math.max(5, shift.last - shift.first);
  const zoom = zoomAddress(series, Math.max(0, shift.first - margin), Math.min(series.length - 1, shift.last + margin));
  go({ ...zoom, class: shift.name, window: series.windows.number[shift.peak], find: null });
  charts.get(shift.name).element.scrollIntoView({ block: "center" });
});
byId("unzoom").addEventListener("click", () => go({ ...NO_ZOOM, class: null }));
byId("class-filter").addEventListener("input", (event) => go({ find: event.target.value }, { replace: true }));
byId("more-classes").addEventListener("click", () => go({ all: "classes" }, { replace: true }));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => showHistory(series));

// The standalone report of a replay. It tells of the whole stream, where the live page tells of now.

import { address, onNavigation, settleOn, streamKey } from "./address.js";
import { ClassChart } from "./chart.js";
import { byId, h, named, show } from "./dom.js";
import { showProblems, tallyList } from "./health.js";
import { isPrinting, showHistory } from "./history.js";
import { showLabels } from "./labels.js";
import { shiftText } from "./lists.js";
import { noVerdict, showHeadline, showOverview } from "./overview.js";
import { onPrint } from "./print.js";
import { Series } from "./series.js";

// Of each stream but the chosen one. More would make a book of a model with many segments.
const PRINTED_CHARTS = 100;
const PRINTED_SHIFTS = 3;

const { tally, problems, labels, streams } = JSON.parse(byId("replay").textContent);
const verdicts = streams.map((stream) => stream.verdict);
let printedCharts = [];

const seriesOf = (stream) => (stream.series ??= new Series(stream.history));

function draw() {
  settleOn(verdicts[0]);
  const chosen = streams.find(({ verdict }) => streamKey(verdict) === streamKey(address()));
  showOverview(verdicts);
  showHeadline(chosen?.verdict ?? noVerdict(["Gone"], "This report has no such model or segment."));
  showHistory(chosen ? seriesOf(chosen) : null);
  showLabels(chosen?.verdict.model, chosen?.history.errors, labels);
  for (const chart of printedCharts) chart.destroy();
  byId("others").replaceChildren();
  const others = isPrinting() ? streams.filter((stream) => stream !== chosen) : [];
  printedCharts = others.slice(0, PRINTED_CHARTS).map(printStream);
}

/** Paper cannot be clicked, so each other stream gets its verdict and the chart of the class that moved most. */
function printStream(stream) {
  const series = seriesOf(stream);
  const chart = new ClassChart(series.shifts[0]?.name ?? series.rarestFirst[0], {});
  const headline = h("div", {});
  const shifts = series.shifts.slice(0, PRINTED_SHIFTS).map((shift) => h("li", {}, shiftText(shift)));
  showHeadline(stream.verdict, headline);
  byId("others").append(h("section", { class: "card" }, headline, chart.element, h("ul", {}, shifts)));
  chart.draw({ series, first: 0, last: series.length - 1, picked: null });
  return chart;
}

document.title = `${tally.name} · driftwatch`;
show(byId("subtitle"), "Replay of ", named(tally.name));
show(byId("health"), h("h2", {}, "Records"), tallyList({ ...tally, name: "In all" }));
showProblems(problems);
byId("stream-filter").addEventListener("input", draw);
onNavigation(draw);
onPrint(draw);
draw();

// One class's share over time.

import { shareAxis, shareRange, windowAxis } from "./axes.js";
import { badge, h, named, show } from "./dom.js";
import { count, percent, withInterval } from "./format.js";
import { colour, paintBehind, paintOver } from "./marks.js";
import { groups, lines, mean } from "./points.js";

const AXES_WIDTH = 84;
const MARKED_PEAKS = 10;
const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };

export class ClassChart {
  #name;
  #actions;
  #caption = h("figcaption", {});
  #canvas;
  #resizes = new ResizeObserver(() => this.#view && this.#plot?.width !== this.#canvas.clientWidth && this.draw(this.#view));
  #plot;
  #view;
  #scene;

  /** `actions` are zoom(first, last, picked), unzoom() and pick(position). */
  constructor(name, actions) {
    [this.#name, this.#actions] = [name, actions];
    const label = `Share of ${name}. The arrow keys read a window, + and - zoom.`;
    this.#canvas = h("div", { class: "plot", tabindex: 0, role: "application", "aria-label": label });
    this.element = h("figure", {}, this.#caption, this.#canvas);
    this.#canvas.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("focus", () => this.#caption.setAttribute("aria-live", "polite"));
    this.#canvas.addEventListener("blur", () => this.#caption.removeAttribute("aria-live"));
    this.#resizes.observe(this.#canvas);
  }

  /** `view` is {series, first, last, picked}: the positions to show, and the one to give the figures of, or null. */
  draw(view) {
    const { series, first, last } = view;
    const size = { width: this.#canvas.clientWidth, height: this.#canvas.clientHeight };
    if (size.width <= AXES_WIDTH) return;
    if (this.#view?.series.axis.timed !== series.axis.timed) this.#forgetPlot();
    const [shares, width] = [series.of(this.#name), size.width - AXES_WIDTH];
    this.#view = view;
    const peaks = series.shifts
      .filter(({ name, peak }) => name === this.#name && peak >= first && peak <= last)
      .slice(0, MARKED_PEAKS)
      .map(({ peak }) => peak);
    this.#scene = { ...view, shares, peaks, groups: groups(series, first, last, width), range: series.axis.span(first, last) };
    const columns = [shares.upper, shares.lower, shares.expected, shares.predicted, shares.prevalence];
    const data = lines(series, this.#scene.groups, columns, (this.#scene.range[1] - this.#scene.range[0]) / width);
    const truths = this.#scene.groups.flatMap((group) => [shares.actual, shares.audited].map((column) => mean(series, column, group)));
    const drawn = [...data.slice(1).flat(), ...truths, ...peaks.map((at) => shares.prevalence[at])];
    this.#scene.shareRange = shareRange(drawn.filter((share) => share !== null));
    if (this.#plot) {
      this.#plot.setSize(size);
      this.#plot.setData(data);
    } else {
      this.#plot = new uPlot({ ...size, ...this.#options() }, data, this.#canvas);
    }
    this.#describe();
  }

  destroy() {
    this.#resizes.disconnect();
    this.#forgetPlot();
    this.element.remove();
  }

  #forgetPlot() {
    this.#plot?.destroy();
    this.#plot = null;
  }

  #options() {
    const line = (stroke, width, more) => ({ stroke: () => colour(stroke), width, points: { show: false }, ...more });
    return {
      padding: [8, 28, 0, 0],
      legend: { show: false },
      tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
      cursor: {
        y: false,
        points: { show: false },
        sync: { key: "classes" },
        drag: { setScale: false, dist: 8 },
        bind: { dblclick: () => () => this.#actions.unzoom() },
      },
      scales: {
        x: { time: this.#scene.series.axis.timed, range: () => this.#scene.range },
        y: { range: () => this.#scene.shareRange },
      },
      axes: [windowAxis(() => this.#scene), shareAxis],
      series: [
        {},
        line("band", 0),
        line("band", 0),
        line("text", 1, { dash: [5, 4].map((dash) => dash * devicePixelRatio) }),
        line("predicted", 1),
        line("estimate", 2),
      ],
      bands: [{ series: [1, 2], fill: () => colour("band") }],
      hooks: {
        drawAxes: [(plot) => paintBehind(plot, this.#scene)],
        draw: [(plot) => paintOver(plot, this.#scene)],
        setCursor: [() => this.#describe()],
        setSelect: [(plot) => this.#zoomToSelection(plot)],
      },
    };
  }

  #positionAt(pixel) {
    const { series, first, last } = this.#scene;
    return Math.min(last, Math.max(first, series.axis.nearest(this.#plot.posToVal(pixel, "x"))));
  }

  #zoomToSelection(plot) {
    const { left, width } = plot.select;
    plot.setSelect({ left: 0, width: 0 }, false);
    if (width > 0) this.#actions.zoom(this.#positionAt(left), this.#positionAt(left + width));
  }

  #onKey(event) {
    const { series, first, last, picked } = this.#scene;
    const at = picked ?? last;
    const within = (position) => Math.min(series.length - 1, Math.max(0, position));
    const around = (reach) => this.#actions.zoom(within(at - reach), within(at + reach), at);
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in KEY_STEPS) this.#actions.pick(Math.min(last, Math.max(first, at + KEY_STEPS[event.key])));
    else if (event.key === "+" || event.key === "=") around(Math.ceil((last - first) / 4));
    else if (event.key === "-") around(last - first + 1);
    else if (event.key === "Escape") this.#actions.unzoom();
    else return;
    event.preventDefault();
    this.#plot.setCursor({ left: -10, top: -10 }, true, true);
  }

  /** The caption gives the window under the pointer, or else the one picked, or else the last in view. */
  #describe() {
    const { series, shares, picked, last } = this.#scene;
    const pointer = this.#plot?.cursor.left;
    const at = pointer >= 0 ? this.#positionAt(pointer) : picked ?? last;
    const { records, judged, misfit, auditLabels } = series.windows;
    const given = (column) => column && column[at] !== null;
    const figures = [
      `${series.followsBaseline ? "baseline" : "expected"} ${percent(shares.expected[at])}`,
      `predicted ${percent(shares.predicted[at])}`,
      given(shares.actual) && `true ${percent(shares.actual[at])}`,
      given(shares.audited) && `audited ${withInterval(shares.audited[at], shares.auditedLower[at], shares.auditedUpper[at])}`,
    ];
    const facts = [
      series.period(at),
      count(records[at], "record"),
      auditLabels[at] && count(auditLabels[at], "audit label"),
      misfit[at] && "unreliable",
      !judged[at] && (shares.shifted.has(at) ? "not judged, so the last verdict stands" : "not judged"),
    ];
    show(
      this.#caption,
      h("h3", { title: this.#name }, named(this.#name)),
      shares.shifted.has(at) && badge("Shifted"),
      h("strong", {}, given(shares.prevalence) ? withInterval(shares.prevalence[at], shares.lower[at], shares.upper[at]) : "no estimate"),
      h("span", { class: "figures muted" }, figures.filter(Boolean).join(" · ")),
      h("span", { class: "when muted" }, facts.filter(Boolean).join(" · ")),
    );
  }
}

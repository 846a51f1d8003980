// The list of models and segments, and the headline of the chosen one. Each is a verdict, as Python made it.

import { address, link, streamKey } from "./address.js";
import { badge, byId, h, matches, named, show, slug } from "./dom.js";
import { number } from "./format.js";
import { isPrinting } from "./history.js";

const LISTED = 100;
const FILTER_FROM = 8;

const title = ({ model, segment, states }, tag) => h("div", { class: "titled" },
  h(tag, { class: "name" }, named(model), segment && [" / ", named(segment)]),
  states.map(badge));

export function showOverview(verdicts) {
  const filter = byId("stream-filter");
  const chosen = streamKey(address());
  filter.hidden = verdicts.length < FILTER_FROM && !filter.value;
  show(byId("streams-title"), "Models and segments", verdicts.length > 1 && ` (${number(verdicts.length)})`);
  const found = verdicts.filter(({ model, segment }) => isPrinting() || matches(`${model} / ${segment}`, filter.value));
  const listed = isPrinting() ? found : found.slice(0, LISTED);
  const row = (verdict) => h("li", { "data-key": streamKey(verdict) },
    h("a", { href: link({ model: verdict.model, segment: verdict.segment }), "aria-current": streamKey(verdict) === chosen },
      title(verdict, "span"),
      h("span", { class: "muted" }, verdict.brief)));
  show(
    byId("streams"),
    listed.map(row),
    found.length > listed.length && h("li", { class: "muted" }, `${number(found.length - LISTED)} more: search to find them.`),
    found.length === 0 && h("li", { class: "muted" }, "None."),
  );
}

export function showHeadline(verdict, element = byId("headline")) {
  element.dataset.state = slug(verdict.states[0] ?? "");
  show(
    element,
    verdict.runbook && h("a", { class: "runbook", href: `docs/runbook.md#${verdict.runbook}` }, "What to do"),
    title(verdict, "h2"),
    h("p", { class: "sentence", ...(element.id && { id: "sentence" }) }, verdict.sentence),
    verdict.warnings.map((text) => h("p", { class: "warning" }, text)),
    verdict.notes.map((text) => h("p", { class: "note" }, text)),
    verdict.recalled.map((text) => h("p", { class: "recalled" }, text)),
  );
}

/** A verdict of the page's own, for when Python has given none on the stream in the address. */
export function noVerdict(states, sentence) {
  const { model = "", segment = "" } = address();
  return { model, segment, states, sentence, warnings: [], recalled: [], notes: [] };
}

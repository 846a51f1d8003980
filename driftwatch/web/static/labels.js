// What labels say of each method, which picks want one, and why labels do no good.

import { byId, h, show } from "./dom.js";
import { count } from "./format.js";

/** `errors` are the chosen stream's; `labels` is {picks, needsToken, problem} of its model. Either may be missing. */
export function showLabels(model, errors, labels) {
  const methods = Object.entries(errors?.byMethod ?? {}).sort((a, b) => a[1] - b[1]);
  const decimals = methods.at(-1)?.[1] < 0.001 ? 3 : 2;
  const row = ([method, error]) => h("li", { class: method === "estimate" ? "ours" : "" },
    h("span", {}, method), h("span", {}, `${(100 * error).toFixed(decimals)} points`));
  const sheet = labels?.needsToken
    ? "see /api/audit, with the token"
    : h("a", { href: `api/audit?${new URLSearchParams({ model, format: "csv" })}`, download: "audit.csv" }, "CSV");
  show(
    byId("labels"),
    (labels?.problem || labels?.picks > 0) && h("h2", {}, "Labels"),
    labels?.picks > 0 && h("p", {}, `${count(labels.picks, "audit pick")} to label: `, sheet),
    labels?.problem && h("p", { class: "warning" }, labels.problem),
    methods.length > 0 && [
      h("h2", {}, "Error so far"),
      h("ul", { class: "facts" }, methods.map(row)),
      h("p", { class: "muted" }, errors.basis),
    ],
  );
}

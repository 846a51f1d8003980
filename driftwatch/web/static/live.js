// The daemon's page: poll, then draw.

import { address, onNavigation, settleOn, streamKey } from "./address.js";
import { fetchStatus, fetchStream } from "./api.js";
import { byId, show } from "./dom.js";
import { duration } from "./format.js";
import { showHealth, showProblems } from "./health.js";
import { showHistory } from "./history.js";
import { showLabels } from "./labels.js";
import { noVerdict, showHeadline, showOverview } from "./overview.js";
import { onPrint } from "./print.js";

const POLL_MS = 1000;
// A large or busy daemon is asked less often: the page waits this many times as long as a reply took.
const PATIENCE = 3;
// After a laptop's sleep, or in a tab that the browser has slowed, what was last heard is no longer news.
const OUTDATED_MS = 90_000;
const NOT_NOW = ["Unknown", "Stale", "Quiet", "Gone"];

let status = null;
let stream = null;
let answeredAt = 0;
let failure = null;

/** Without an answer from the daemon, its last word is no longer a verdict. */
function asOfNow(verdict) {
  if (!failure) return verdict;
  const sentence = "The daemon does not answer, so nothing is known of now.";
  const notes = verdict.sentence ? [`When last heard: ${verdict.sentence}`] : [];
  return { ...verdict, states: ["Unknown"], sentence, notes, warnings: [], runbook: "", brief: "No answer" };
}

function draw() {
  const silence = status ? ` What you see is ${duration((Date.now() - answeredAt) / 1000)} old.` : "";
  const problems = failure ? [`The daemon does not answer (${failure.message}).${silence}`] : status.problems;
  showProblems(problems);
  show(byId("subtitle"), failure ? "Not connected" : `Live · version ${status.version}`);
  byId("health").classList.toggle("faded", Boolean(failure));
  document.title = `${problems.length ? "Problem" : status.streams[0].states[0]} · driftwatch`;
  if (!status) return;
  const chosen = stream?.key === streamKey(address()) ? stream : null;
  const verdict = asOfNow(chosen?.verdict ?? noVerdict([], "Loading…"));
  showOverview(status.streams.map(asOfNow));
  showHealth(status);
  showHeadline(verdict);
  showHistory(chosen?.series ?? null);
  showLabels(verdict.model, chosen?.series?.errors, failure ? null : chosen?.labels);
  byId("history").classList.toggle("faded", NOT_NOW.includes(verdict.states[0]));
}

function drawOrSayWhyNot() {
  try {
    if (status || failure) draw();
  } catch (error) {
    // A page that froze on its last good state would look healthy.
    showProblems([`This page could not be updated (${error.message}). Reload it.`]);
    byId("headline").dataset.state = "unknown";
    for (const stale of document.querySelectorAll(".badge")) stale.remove();
    reportError(error);
  }
}

async function refresh() {
  if (status && Date.now() - answeredAt > OUTDATED_MS) {
    failure ??= new Error("no recent reply");
    drawOrSayWhyNot();
  }
  try {
    const fresh = await fetchStatus();
    settleOn(fresh.streams[0]);
    stream = await fetchStream(streamKey(address()));
    [status, answeredAt, failure] = [fresh, Date.now(), null];
  } catch (error) {
    failure = error;
  }
  drawOrSayWhyNot();
}

const hasMoved = () => !failure && stream.key !== streamKey(address());

let wake = () => {};
onNavigation(() => {
  drawOrSayWhyNot();
  if (stream && hasMoved()) wake();
});
onPrint(drawOrSayWhyNot);
byId("stream-filter").addEventListener("input", drawOrSayWhyNot);
document.addEventListener("visibilitychange", () => wake());

for (;;) {
  const started = performance.now();
  await refresh();
  if (hasMoved()) continue;
  const pause = failure ? POLL_MS : Math.min(10_000, Math.max(POLL_MS, PATIENCE * (performance.now() - started)));
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, pause);
  });
}

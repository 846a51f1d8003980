// Reading from the daemon. Addresses are relative, so that the page works behind a path prefix.

import { Series } from "./series.js";

// A daemon that hangs must look as dead as one that is gone.
const TIMEOUT_MS = 8000;

async function get(path) {
  const response = await fetch(path, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return response.json();
}

export const fetchStatus = () => get("api/status");

let held = { digest: "", series: null };

/** A stream's verdict and series. The same series comes back while nothing in it is new. */
export async function fetchStream(key) {
  const { verdict, labels, digest, history } = await get(`api/stream?${key}&held=${held.digest}`);
  if (digest !== held.digest) held = { digest, series: history && new Series(history) };
  return { key, verdict, labels, series: held.series };
}

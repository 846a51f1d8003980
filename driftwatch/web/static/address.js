// The view is whatever the address says, so a copied address gives the same one.
//
//   model, segment  the stream
//   from, to        the zoom: times, or window numbers where times do not order the windows
//   class, window   the class that comes first, and the window whose figures are shown
//   find, all       the search among classes, and whether all are drawn
//   shifts          the order of the list: size or date

const listeners = [];

export const address = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

const query = (view) => String(new URLSearchParams(Object.entries(view).filter(([, value]) => value || value === 0)));

export const link = (view) => `#${query(view).replaceAll("%3A", ":")}`;

export const streamKey = ({ model, segment }) => query({ model, segment });

/** Change parts of the address. Small steps `replace` it, so that Back undoes only what was worth a step. */
export function go(changes, { replace = false } = {}) {
  const next = link({ ...address(), ...changes });
  if (next === link(address())) return;
  history[replace ? "replaceState" : "pushState"](null, "", next);
  for (const listener of listeners) listener();
}

export function onNavigation(listener) {
  listeners.push(listener);
  addEventListener("hashchange", listener);
}

/** An address that names no model is given the worst stream, and keeps it. */
export function settleOn(worst) {
  const { model, segment } = address();
  if (model || !worst) return;
  history.replaceState(null, "", link({ ...address(), model: worst.model, segment: segment ?? worst.segment }));
}

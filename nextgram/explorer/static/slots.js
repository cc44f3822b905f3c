// The page's state, and the slots that show it.
//
// The state is the URL's query. A slot is an element such as
//
//     <div data-view="next" data-model="rnn" data-uses="text temperature">
//
// which holds the server's HTML for that view, and asks again when a key that it uses has changed.
// What the server sends may hold further slots.

const REST = 150; // ms without a change, after which the slots out of sight catch up

export const state = new URLSearchParams(location.search);

const slots = new WeakMap(); // element -> what it has asked for and what it shows
const unanswered = new Set();
const busyLanes = new Set();
let version = ""; // of the project's files
let resting = true;
let restTimer;
let catchingUp = false;

/** Set keys of the state, where null restores the default, and show the outcome. */
export function change(values) {
  for (const [key, value] of Object.entries(values)) {
    if (value === null) state.delete(key);
    else state.set(key, value);
  }
  resting = false;
  clearTimeout(restTimer);
  restTimer = setTimeout(rest, REST);
  document.dispatchEvent(new Event("statechange"));
  refresh();
}

function rest() {
  resting = true;
  // Not at each change: browsers limit how often a page may do this.
  history.replaceState(null, "", `?${state}${location.hash}`);
  refresh();
}

/** The server is there, with this version of the project's files. A new one makes all slots due. */
export function follow(newVersion) {
  version = newVersion;
  for (const record of unanswered) record.asked = null;
  unanswered.clear();
  refresh();
}

/** The model that a slot asks: its own, or the one that a control has chosen. */
function modelOf(slot) {
  const { model, chooser } = slot.dataset;
  return (chooser && state.get(chooser)) || model;
}

function address(slot) {
  const query = new URLSearchParams();
  for (const key of ["corpus", ...(slot.dataset.uses ?? "").split(" ")]) {
    if (state.has(key)) query.set(key, state.get(key));
  }
  if (modelOf(slot)) query.set("model", modelOf(slot));
  query.set("version", version);
  return `/view/${slot.dataset.view}?${query}`;
}

function inSight(slot) {
  const { top, bottom } = slot.getBoundingClientRect();
  return bottom >= 0 && top <= innerHeight;
}

/**
 * Send the questions that are due. A model answers one at a time, in a lane of its own. So a slow
 * model holds up no other, and a dragged slider skips the values that there is no time for.
 */
export function refresh() {
  const due = [];
  for (const slot of document.querySelectorAll("[data-view]")) {
    if (!slots.has(slot)) slots.set(slot, { sent: 0, received: 0 });
    const record = slots.get(slot);
    const wanted = address(slot);
    slot.ariaBusy = String(record.shown !== wanted);
    if (record.asked !== wanted) due.push([slot, wanted]);
  }
  const seen = due.filter(([slot]) => inSight(slot));
  for (const [slot, wanted] of new Set([...seen, ...due])) {
    const lane = modelOf(slot) ?? slot.dataset.view;
    const hidden = !inSight(slot);
    if (busyLanes.has(lane) || (hidden && (catchingUp || !resting))) continue;
    busyLanes.add(lane);
    if (hidden) catchingUp = true;
    ask(slot, wanted).finally(() => {
      busyLanes.delete(lane);
      if (hidden) catchingUp = false;
      refresh();
    });
  }
  document.dispatchEvent(new Event("slotschange"));
}

async function ask(slot, wanted) {
  const record = slots.get(slot);
  const number = ++record.sent;
  record.asked = wanted;
  let html;
  try {
    html = await (await fetch(wanted)).text();
  } catch {
    unanswered.add(record); // the server is gone, which the status line says
    return;
  }
  if (number < record.received) return; // a newer answer has overtaken this one
  Object.assign(record, { received: number, shown: wanted });
  if (html === record.html || !slot.isConnected) return;
  record.html = html;
  fill(slot, html);
}

/** Replace a slot's content, and leave the keyboard's focus and the scroll bars where they were. */
function fill(slot, html) {
  const focused = slot.contains(document.activeElement) ? document.activeElement : null;
  const place = [...slot.querySelectorAll("button, a, input, select, [tabindex]")].indexOf(focused);
  slot.innerHTML = html;
  slot.dispatchEvent(new Event("filled", { bubbles: true }));
  if (focused) {
    const targets = [...slot.querySelectorAll("button, a, input, select, [tabindex]")];
    targets[Math.min(place, targets.length - 1)]?.focus({ preventScroll: true });
  }
}

/** Resolves once a slot shows the present state. */
export async function settled(slot) {
  while (slot.isConnected && slot.ariaBusy === "true") {
    await new Promise((done) => document.addEventListener("slotschange", done, { once: true }));
  }
}

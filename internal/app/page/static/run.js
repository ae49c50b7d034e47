// What is known of the run, kept up to date from Ingot.

import { takeTurns } from './turns.js';

const retryPause = 2000;
// Ingot sends something every few seconds, even when nothing happens.
const silenceLimit = 20_000;
// keptDetails is for how many machines the page keeps what it was sent, to show without a connection.
const keptDetails = 100;

export const run = {
  // connection is connecting, live, lost, or how the run has ended: finished, stopped or failed.
  connection: 'connecting',
  title: '',
  why: '',
  // own and the details under the empty name are of the run itself.
  own: {},
  machines: new Map(),
  details: new Map(),
  strangers: { rows: [] },
  watched: '',
  ended: false,
  // now is by Ingot's clock, and stands still without a connection.
  now: () => heardAt + (run.connection === 'live' ? performance.now() - heardHere : 0),
};

export const changes = new EventTarget();

let source, timer, heardHere;
let heardAt = 0;
let revision = 0;
let hasTurn = false;

export function watch(name) {
  run.watched = name;
  if (run.ended) return;
  // The pause is for a key that is held down.
  if (hasTurn) connectIn(source ? 80 : 0);
}

function disconnect() {
  source?.close();
  clearTimeout(timer);
}

function connectIn(pause) {
  disconnect();
  timer = setTimeout(connect, pause);
}

function connect() {
  source = new EventSource(`updates?${new URLSearchParams({ machine: run.watched, since: revision })}`);
  source.onerror = lose;
  source.onmessage = ({ data }) => apply(JSON.parse(data));
  timer = setTimeout(lose, silenceLimit);
}

function lose() {
  run.connection = 'lost';
  connectIn(retryPause);
  changes.dispatchEvent(new Event('change'));
}

function apply(update) {
  clearTimeout(timer);
  timer = setTimeout(lose, silenceLimit);
  [revision, heardAt, heardHere] = [update.revision, update.now, performance.now()];
  Object.assign(run, { title: update.title, connection: update.end?.how ?? 'live', why: update.end?.why ?? '', ended: !!update.end });
  run.strangers = update.strangers ?? run.strangers;
  for (const machine of update.machines ?? []) {
    if (machine.name === '') run.own = machine;
    else if (machine.hidden) run.machines.delete(machine.name);
    else run.machines.set(machine.name, machine);
  }
  for (const details of update.details ?? []) {
    const first = details.logged - (details.log?.length ?? 0);
    const older = run.details.get(details.name)?.log.filter(({ number }) => number >= details.dropped && number < first) ?? [];
    const newer = details.log?.map((entry, i) => ({ ...entry, number: first + i })) ?? [];
    const summary = run.machines.get(details.name);
    // A Map keeps the order of first insertion, and the oldest are to go first.
    run.details.delete(details.name);
    run.details.set(details.name, { ...details, log: older.concat(newer), summary, at: update.now });
  }
  for (const name of [...run.details.keys()].slice(0, -keptDetails)) run.details.delete(name);
  if (run.ended) {
    disconnect();
    const { now, watched, ...known } = run;
    tabs.postMessage({ known, at: heardAt });
  }
  changes.dispatchEvent(new Event('change'));
}

// A tab that waited for its turn learns of the end from one that heard it, since Ingot is gone by then.
const tabs = new BroadcastChannel(location.pathname);
tabs.onmessage = ({ data: { known, at } }) => {
  if (run.ended) return;
  disconnect();
  heardAt = at;
  Object.assign(run, known, { details: new Map([...run.details, ...known.details]) });
  changes.dispatchEvent(new Event('change'));
};

takeTurns((mayConnect) => {
  hasTurn = mayConnect;
  if (hasTurn && !run.ended) connectIn(0);
  else disconnect();
});

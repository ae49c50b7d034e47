// What is known of the run, kept up to date from Ingot.

const retryPause = 2000;
// Ingot sends something every few seconds, even when nothing happens.
const silenceLimit = 20_000;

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

export function watch(name) {
  run.watched = name;
  if (run.ended) return;
  for (const known of run.details.keys()) if (known !== name) run.details.delete(known);
  // The pause is for a key that is held down.
  connectIn(source ? 80 : 0);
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
  tabs.postMessage('connecting');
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
    run.details.set(details.name, { ...details, log: older.concat(newer) });
  }
  if (run.ended) disconnect();
  changes.dispatchEvent(new Event('change'));
}

// A browser opens only six connections to one server, so a hidden tab gives way to a newer one.
const tabs = new BroadcastChannel(location.pathname);
tabs.onmessage = () => document.hidden && disconnect();
document.addEventListener('visibilitychange', () => {
  if (!document.hidden && !run.ended) connectIn(0);
});

// The counts by stage, and the list of machines.

import { $, element, setText, sync } from './dom.js';
import { run } from './run.js';
import { isNamed, matches, wordsOf } from './search.js';
import { awaited, count, length, newsOf, placeOf, stages, troubles } from './words.js';

// maxRows keeps the document quick. The counts and the search cover all machines.
const maxRows = 2000;
const places = ['idle', ...stages, 'done'];
const collator = new Intl.Collator('en', { numeric: true });

const list = $('#machines');
const search = $('#search');
// The search and the filter outlast a reload. The path tells this run from an earlier one on the same port.
const kept = JSON.parse(sessionStorage.getItem(location.pathname)) ?? { text: '', filter: 'all' };
let filter = kept.filter;
search.value = kept.text;

function narrowDown(text, stage) {
  if (search.value !== text) search.value = text;
  filter = stage;
  sessionStorage.setItem(location.pathname, JSON.stringify({ text, filter }));
  showFleet();
}

export const linkTo = (name) => `#/${encodeURIComponent(name)}`;
export const inTrouble = (machine) => troubles.includes(machine.state);

const rank = (machine) => (inTrouble(machine) ? troubles.indexOf(machine.state) : troubles.length);
const passes = (machine, wanted) => wanted === 'all' || (wanted === 'trouble' ? inTrouble(machine) : placeOf(machine) === wanted);

export function showFleet() {
  const all = [...run.machines.values()];
  showCounts(all);
  const words = wordsOf(search.value);
  const found = all.filter((machine) => passes(machine, filter) && matches(machine, words));
  const named = new Set(found.filter((machine) => isNamed(machine, words)));
  found.sort((a, b) => named.has(b) - named.has(a) || rank(a) - rank(b) || collator.compare(a.name, b.name));

  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  // Taking out the few rows that change their rank spares moving all that they pass.
  for (const row of [...list.children]) {
    if (row.machine && run.machines.has(row.key) && rank(row.machine) !== rank(run.machines.get(row.key))) row.remove();
  }
  const tabStop = found.slice(0, maxRows).find(({ name }) => name === run.watched) ?? found[0];
  sync(list, found.slice(0, maxRows), { key: ({ name }) => name, create: newRow, update: (row, machine) => fillRow(row, machine, machine === tabStop) });
  // A row loses the focus even if it is only moved.
  if (focused && focused !== document.activeElement) focusRow(focused.key, { preventScroll: true });
  setText($('#shortfall'), shortfall(all.length, found.length));
}

function shortfall(all, found) {
  if (all === 0) return run.connection === 'connecting' ? '' : 'No machine is listed yet. One that asks to netboot shows up below, with a row for hardware.csv.';
  if (found === 0) return 'No machine matches. Escape shows them all again.';
  return found > maxRows ? `And ${count(found - maxRows)} more. Search, or choose a stage.` : '';
}

function showCounts(all) {
  sync($('#stages'), ['all', 'trouble', ...places], {
    create(name) {
      const button = element('button', name, element('b'), element('span', '', name));
      if (name in awaited) button.title = `Waiting for ${awaited[name]}`;
      button.onclick = () => narrowDown(search.value, filter === name ? 'all' : name);
      return button;
    },
    update(button, name) {
      const there = all.filter((machine) => passes(machine, name));
      setText(button.firstChild, count(there.length));
      button.ariaPressed = filter === name;
      button.classList.toggle('none', there.length === 0);
      button.classList.toggle('troubled', name !== 'all' && there.some(inTrouble));
    },
  });
}

function newRow({ name }) {
  const row = element('a', '', element('b', '', name), ...['address', 'place', 'time', 'news'].map((part) => element('span', part)), element('span', 'meter', element('i')));
  row.href = linkTo(name);
  return row;
}

// standingOf returns a machine's stored phase, with the stage that it is at and its trouble.
function standingOf(machine) {
  const trouble = inTrouble(machine) && machine.state !== machine.phase?.toLowerCase() && machine.state;
  return [machine.phase, machine.stage && placeOf(machine), trouble].filter(Boolean).join(' · ') || placeOf(machine);
}

function fillRow(row, machine, isTabStop) {
  const [, address, place, time, news, meter] = row.children;
  if (row.machine !== machine) {
    row.machine = machine;
    row.dataset.state = machine.state;
    setText(address, machine.address ?? machine.mac ?? '');
    setText(place, standingOf(machine));
    setText(news, newsOf(machine) || (machine.since ? '' : 'not heard from'));
    const part = machine.total > 0 ? Math.min(1, (machine.done ?? 0) / machine.total) : 0.5;
    const passed = { idle: 0, done: stages.length }[placeOf(machine)] ?? stages.indexOf(placeOf(machine)) + part;
    meter.firstChild.style.width = `${(100 * passed) / stages.length}%`;
  }
  const goesOn = machine.stage && machine.state !== 'failed';
  setText(time, machine.since ? length(run.now() - machine.since) + (goesOn ? '' : ' ago') : '');
  const current = machine.name === run.watched ? 'true' : null;
  if (row.ariaCurrent !== current) row.ariaCurrent = current;
  if (row.tabIndex !== (isTabStop ? 0 : -1)) row.tabIndex = isTabStop ? 0 : -1;
}

export const rowOf = (name) => [...list.children].find((row) => row.key === name);

// focusRow makes do with another row if that one is not listed.
export const focusRow = (name, options) => (rowOf(name) ?? list.firstElementChild ?? search).focus(options);

function choose(row) {
  if (!row) return;
  row.focus();
  // In a narrow window the machine would take the list's place, so there it waits for Enter.
  if (!isNarrow()) location.replace(row.href);
}

export const isNarrow = () => getComputedStyle($('main')).display === 'block';

// back undoes what the user sees: a narrow window shows a chosen machine in place of the search.
function back() {
  const hidesList = run.watched && isNarrow();
  if (hidesList || (!search.value && filter === 'all')) {
    location.hash = linkTo('');
    return;
  }
  narrowDown('', 'all');
  if (list.contains(document.activeElement)) document.activeElement.scrollIntoView({ block: 'nearest' });
}

search.oninput = () => narrowDown(search.value, filter);

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const { key, target } = event;
  const row = list.contains(target) ? target : null;
  if (key === '/' && target !== search) {
    search.select();
  } else if (key === 'Escape') {
    back();
  } else if (target === search && (key === 'ArrowDown' || key === 'Enter')) {
    choose(list.firstElementChild);
  } else if (target === document.body && (key === 'ArrowDown' || key === 'ArrowUp') && !isNarrow()) {
    choose(rowOf(run.watched) ?? list.firstElementChild);
  } else if (row && key in moves) {
    choose(moves[key](row));
  } else {
    return;
  }
  event.preventDefault();
};

const moves = {
  ArrowDown: (row) => row.nextElementSibling,
  ArrowUp: (row) => row.previousElementSibling,
  Home: () => list.firstElementChild,
  End: () => list.lastElementChild,
};

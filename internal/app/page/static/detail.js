// The chosen machine's diagnosis, waterfalls and log, or else the run's own messages.

import { $, element, setProse, setText, sync } from './dom.js';
import { run } from './run.js';
import { awaited, clock, count, date, exactLength, glosses, length, placeOf, stageName } from './words.js';

const log = $('#log');
let shownName;
// The log keeps its end in view until the user scrolls away. What grows above it must not count as that.
let follows = true;
log.onscroll = () => (follows = log.scrollHeight - log.scrollTop - log.clientHeight < 24);

export function showDetail() {
  const name = run.watched;
  const machine = run.machines.get(name);
  const details = name === '' || machine ? run.details.get(name) : undefined;
  if (name !== shownName) {
    [shownName, follows] = [name, true];
    log.replaceChildren();
    $('#detail').scrollTop = 0;
  }
  document.body.classList.toggle('chosen', name !== '');
  setText($('#name'), name || 'This run');
  $('#detail').dataset.state = machine?.state ?? '';
  setText($('#state'), machine?.state === 'busy' ? placeOf(machine) : (machine?.state ?? ''));
  setText($('#facts'), [machine?.phase, machine?.hostname, machine?.mac, machine?.address].filter(Boolean).join('  ·  '));
  setText($('#inventory'), (details?.facts ?? []).join('\n'));
  setProse($('#hint'), hint(name, machine, details));
  showDiagnosis(machine && details?.trouble);

  const attempts = (details?.attempts ?? []).filter((spans) => spans?.length).reverse();
  showWaterfalls($('#waterfall'), 'Timeline', attempts.slice(0, 1));
  showWaterfalls($('#earlier'), 'Earlier', attempts.slice(1));
  showLog(name, details);
  if (follows) log.scrollTop = log.scrollHeight;
}

function hint(name, machine, details) {
  if (run.connection === 'connecting') return '';
  if (name === '') return run.machines.size ? 'Choose a machine to see its timeline and log. The arrow keys go through the list.' : '';
  if (!machine) return 'No machine of this run has that name.';
  if (!machine.since) return 'Nothing has been heard from it. Its timeline starts when it is told to boot, or asks to.';
  if (!details && run.connection !== 'live') return `Ingot no longer answers this page. \`ingot logs ${name}\` shows the timeline.`;
  if (details?.summary !== machine && run.connection !== 'live') {
    return `The timeline and the log are as they stood at ${clock(details.at)}.`;
  }
  if (machine.state !== 'busy') return '';
  // The news of this stage may be what the user has to do.
  return machine.stage === 'power' ? `Waiting for the machine to start: ${machine.news}.` : `Waiting for ${awaited[placeOf(machine)]}.`;
}

function showDiagnosis(trouble) {
  $('#diagnosis').hidden = !trouble;
  if (!trouble) return;
  setProse($('#diagnosis p'), trouble.text);
  sync($('#diagnosis ol'), trouble.advice ?? [], { create: () => element('li'), update: setProse });
}

function showWaterfalls(parent, heading, attempts) {
  sync(parent, attempts, {
    create: () => element('figure', '', element('h3', '', `${heading} `, element('small')), element('div', 'axis'), element('div', 'spans')),
    update(figure, spans) {
      const start = spans[0].start;
      const whole = (spans.at(-1).end ?? run.now()) - start;
      const step = tickStep(whole);
      const ticks = Math.max(1, Math.ceil(whole / step));
      const share = (milliseconds) => `${(100 * milliseconds) / (ticks * step)}%`;
      figure.style.setProperty('--ticks', ticks);
      setText($('small', figure), `from ${date(start)}, ${length(whole)}`);
      sync($('.axis', figure), Array.from({ length: ticks }, (_, i) => length(i * step)), { create: () => element('span'), update: setText });
      sync($('.spans', figure), spans, {
        create: () => element('div', '', element('span', 'name', element('span', 'label'), element('small')), element('span', 'track', element('i')), element('span', 'time')),
        update(row, span) {
          const [name, track, time] = row.children;
          const took = (span.end ?? run.now()) - span.start;
          row.dataset.stage = stageName(span.stage);
          row.classList.toggle('open', !span.end);
          setText(name.firstChild, (name.title = span.action ?? stageName(span.stage)));
          setText(name.lastChild, glosses[stageName(span.stage)] ?? '');
          setText(time, exactLength(took));
          Object.assign(track.firstChild.style, { left: share(span.start - start), width: share(took) });
        },
      });
    },
  });
}

// tickStep returns a round time that cuts whole into no more than six parts.
function tickStep(whole) {
  const round = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10_800, 21_600, 43_200].find((seconds) => whole <= 6000 * seconds);
  return 1000 * (round ?? 86_400 * Math.ceil(whole / 6000 / 86_400));
}

function showLog(name, details) {
  const entries = details?.log ?? [];
  log.hidden = $('#log-heading').hidden = entries.length === 0;
  const more = name ? `; \`ingot logs ${name}\` has them` : '';
  setProse($('#log-heading small'), details?.dropped ? `without the first ${count(details.dropped)} entries${more}` : '');
  if (log.lastChild?.key === entries.at(-1)?.number) return;
  sync(log, entries, {
    key: ({ number }) => number,
    create({ at, stage = '', kind, text, advice = [] }) {
      const time = element('time', '', clock(at));
      time.title = date(at);
      const lines = [text, ...advice.map((line, i) => `${i + 1}. ${line}`)];
      return element('div', kind, time, element('span', 'stage', stage), element('span', 'text', lines.join('\n')));
    },
  });
}

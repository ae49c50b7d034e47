// The unlisted machines that ask to netboot.

import { $, element, setProse, setText, sync } from './dom.js';
import { run } from './run.js';
import { count, length } from './words.js';

const and = new Intl.ListFormat('en-GB');

export function showStrangers() {
  const { rows, header, noFile, more } = run.strangers;
  $('#strangers').hidden = rows.length === 0;
  if (rows.length === 0) return;
  const howMany = more ? `more than ${count(rows.length)}, of which these are the latest` : count(rows.length);
  setText($('#strangers-heading'), `Asking to netboot, but not listed: ${howMany}`);
  setProse($('#strangers-help'), help(run.strangers));
  $('#strangers').classList.toggle('no-file', !!noFile);
  $('#copy-all').hidden = rows.length === 1;
  sync($('#drafts'), rows, {
    key: ({ mac }) => mac,
    create({ mac }) {
      const row = element('code', 'row');
      const csv = element('div', 'csv', element('code', 'header'), row);
      const button = element('button', '', 'Copy');
      button.ariaLabel = `Copy the row of ${mac}`;
      button.onclick = () => copy(button, [row.textContent], csv);
      return element('li', '', element('b', '', mac), element('span', 'time'), button, element('p'), csv);
    },
    update(item, { arch, at, text, advice = [], row }) {
      setText($('.time', item), [arch, `asked ${length(run.now() - at)} ago`].filter(Boolean).join(' · '));
      // Without advice, the text says no more than the heading.
      setText($('p', item), advice.length ? `${text}. ${advice.join(' ')}` : '');
      setText($('.header', item), header);
      setText($('.row', item), row);
    },
  });
}

function help({ blanks, noFile }) {
  const columns = and.format(blanks.map((column) => `\`${column}\``));
  if (!noFile) return `To list one, add its row to hardware.csv, fill in ${columns}, and run the command again.`;
  return `To list one, save its row with the header as hardware.csv, fill in ${columns}, ` +
    'and run the command again with `--hardware-csv`.';
}

async function copy(button, rows, shown) {
  const { header, noFile } = run.strangers;
  const lines = noFile ? [header, ...rows] : rows;
  button.label ??= button.textContent;
  button.onblur = button.onpointerleave = () => (button.textContent = button.label);
  try {
    await navigator.clipboard.writeText(`${lines.join('\n')}\n`);
    button.textContent = 'Copied';
  } catch {
    getSelection().selectAllChildren(shown);
    button.textContent = 'Press Ctrl-C';
  }
}

$('#copy-all').onclick = ({ target }) => copy(target, run.strangers.rows.map(({ row }) => row), $('#drafts'));

// The unlisted machines that ask to netboot.

import { $, element, setProse, setText, sync } from './dom.js';
import { run } from './run.js';
import { count, length } from './words.js';

const and = new Intl.ListFormat('en-GB');

export function showStrangers() {
  const { rows, header, blanks } = run.strangers;
  $('#strangers').hidden = rows.length === 0;
  if (rows.length === 0) return;
  setText($('#strangers-heading'), `Asking to netboot, but not listed: ${count(rows.length)}`);
  setProse($('#strangers-help'), `To list one, add its row to hardware.csv, fill in ${and.format(blanks.map((column) => `\`${column}\``))}, and run the command again.`);
  $('#copy-all').hidden = rows.length === 1;
  sync($('#drafts'), rows, {
    key: ({ mac }) => mac,
    create({ mac }) {
      const row = element('code', 'row');
      const button = element('button', '', 'Copy');
      button.ariaLabel = `Copy the row of ${mac}`;
      button.onclick = () => copy(button, row.textContent, row);
      return element('li', '', element('b', '', mac), element('span', 'time'), button, element('p'), element('div', 'csv', element('code', 'header'), row));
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

async function copy(button, rows, shown) {
  button.label ??= button.textContent;
  button.onblur = button.onpointerleave = () => (button.textContent = button.label);
  try {
    await navigator.clipboard.writeText(`${rows}\n`);
    button.textContent = 'Copied';
  } catch {
    getSelection().selectAllChildren(shown);
    button.textContent = 'Press Ctrl-C';
  }
}

$('#copy-all').onclick = ({ target }) => copy(target, run.strangers.rows.map(({ row }) => row).join('\n'), $('#drafts'));

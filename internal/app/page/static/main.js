// Joins the parts, and tells how the connection and the run stand.

import { showDetail } from './detail.js';
import { $, setProse, setText } from './dom.js';
import { focusRow, inTrouble, isNarrow, linkTo, rowOf, showFleet } from './fleet.js';
import { changes, run, watch } from './run.js';
import { showStrangers } from './strangers.js';
import { clock, newsOf } from './words.js';

const labels = { connecting: 'Connecting', live: 'Live', lost: 'Connection lost', finished: 'Finished', stopped: 'Stopped', failed: 'Failed' };

function banner() {
  const at = clock(run.now());
  const frozen = 'This page shows how things stood then.';
  switch (run.connection) {
    case 'lost':
      return [`No answer from Ingot${run.now() ? ` since ${at}` : ''}.`, 'This page keeps trying. If Ingot was started again, open the new link that it printed.'];
    case 'finished':
      return [`Ingot finished at ${at}.`, frozen];
    case 'stopped':
      return [`Ingot was stopped at ${at}.`, frozen];
    case 'failed':
      return [`Ingot failed at ${at}:`, run.why];
    default:
      return ['', ''];
  }
}

function show() {
  document.body.dataset.connection = run.connection;
  setText($('#title'), run.title);
  setText($('#latest'), newsOf(run.own));
  setText($('#connection'), labels[run.connection]);
  const [heading, text] = banner();
  $('#banner').hidden = !heading;
  setText($('#banner strong'), heading);
  setProse($('#banner span'), text);

  const troubled = [...run.machines.values()].filter(inTrouble).length;
  const alarm = run.connection === 'live' ? troubled && `${troubled} in trouble` : labels[run.connection];
  document.title = [alarm, run.watched, run.title, 'Ingot'].filter(Boolean).join(' · ');
  showFleet();
  showStrangers();
  showDetail();
}

function followLink() {
  const last = run.watched;
  // Unlike decodeURIComponent, this takes a link that has been cut short.
  watch(new URLSearchParams(`name=${location.hash.slice(2)}`).get('name'));
  show();
  // The focus must not stay behind in what has just been hidden or replaced.
  const stays = $('#fleet').contains(document.activeElement) || $('#stages').contains(document.activeElement);
  if (last && !run.watched && !stays) focusRow(last);
  if (!last && run.watched && isNarrow()) $('#back').focus({ preventScroll: true });
}

function arrive() {
  if (!location.hash && run.machines.size === 1 && !isNarrow()) location.replace(linkTo([...run.machines.keys()][0]));
  rowOf(run.watched)?.scrollIntoView({ block: 'center' });
}

changes.addEventListener('change', show);
changes.addEventListener('change', arrive, { once: true });
addEventListener('hashchange', followLink);
setInterval(() => run.connection === 'live' && !document.hidden && show(), 1000);
followLink();

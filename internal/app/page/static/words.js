// How stages, times and sizes are put.

// A machine in the last stage is not Ready yet, so that goes by another name here.
export const stageName = (stage) => (stage === 'ready' ? 'joining' : stage);

// awaited says what ends each stage.
export const awaited = {
  power: 'the machine to start, and ask for an address',
  dhcp: 'the machine to take the address, and ask for a boot file',
  loader: 'the machine to fetch iPXE, and run it',
  script: 'iPXE to fetch the boot script',
  kernel: 'iPXE to fetch HookOS',
  agent: 'HookOS to start, and take up a workflow',
  action: "the workflow's actions",
  os: 'the installed OS to start',
  kubeadm: 'cloud-init and kubeadm',
  joining: 'the node to be Ready',
};

// glosses say in a word or two what a machine does in each stage, for those who are new to netbooting.
export const glosses = {
  power: 'switch on',
  dhcp: 'get an address',
  loader: 'fetch iPXE',
  script: 'fetch the boot script',
  kernel: 'fetch the installer',
  agent: 'start the installer',
  os: 'start from the disk',
  kubeadm: 'set up Kubernetes',
  joining: 'become Ready',
};

export const stages = Object.keys(awaited);

// troubles are states, the gravest first.
export const troubles = ['failed', 'stalled', 'warning'];

// placeOf returns a machine's stage, or else idle or done.
export const placeOf = (machine) => stageName(machine.stage) ?? (machine.state === 'done' ? 'done' : 'idle');

export const count = (n) => n.toLocaleString('en');

export function length(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [days, hours, minutes] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60].map(Math.floor);
  const pair = (large, unit, small, subunit) => (small ? `${large}${unit} ${small}${subunit}` : large + unit);
  if (days) return pair(days, 'd', hours, 'h');
  if (hours) return pair(hours, 'h', minutes, 'm');
  return minutes ? pair(minutes, 'm', seconds % 60, 's') : `${seconds}s`;
}

export function exactLength(milliseconds) {
  if (milliseconds < 100) return '<0.1s';
  return milliseconds < 9950 ? `${(milliseconds / 1000).toFixed(1)}s` : length(milliseconds);
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const dayAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium', hourCycle: 'h23' });

export const clock = (at) => timeOfDay.format(at);
export const date = (at) => dayAndTime.format(at);

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(bytes || 1) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power && amount < 10 ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export function newsOf({ news = '', done = 0, total = 0 }) {
  if (total > 0) return `${news}: ${size(Math.max(0, done))} of ${size(total)}`;
  return done > 0 ? `${news}: ${size(done)}` : news;
}

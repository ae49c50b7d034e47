// Which machines a search finds.

// A MAC is written in groups of whole bytes, of which the last may not have been typed to its end.
const macGroups = /^(?:(?:[0-9a-f]{2})+[:.-])+[0-9a-f]*$/;
// With fewer digits than this, it is as likely the start of an IP address.
const leastDigits = 6;

const digitsOf = (mac = '') => mac.replace(/[:.-]/g, '');

// asMAC returns the digits of a word that may be a MAC or a part of one, in any spelling.
function asMAC(word) {
  const digits = digitsOf(word);
  return macGroups.test(word) && digits.length >= leastDigits ? digits : undefined;
}

export const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

export function matches(machine, words) {
  if (words.length === 0) return true;
  const { name, phase, hostname, mac = '', address, state, news } = machine;
  const digits = digitsOf(mac);
  const text = [name, phase, hostname, mac, mac.replaceAll(':', '-'), digits, address, state, news].join(' ').toLowerCase();
  return words.every((word) => text.includes(word) || (asMAC(word) && digits.includes(asMAC(word))));
}

// isNamed tells whether a word is the whole of one of the machine's names or addresses.
export function isNamed({ name, hostname, mac, address }, words) {
  if (words.length === 0) return false;
  const names = [name, name.split('/').at(-1), hostname?.toLowerCase(), address, digitsOf(mac)];
  return words.some((word) => names.includes(word) || asMAC(word) === digitsOf(mac));
}

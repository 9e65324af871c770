import { createHash } from 'node:crypto';

// LMDB takes keys of up to 1,978 bytes. A long key is stored as its hash, with the key itself in front of the value.
export const MAX_PLAIN_KEY_LENGTH = 600;
export const HASHED = '\x7f\t';

export const storedName = (key: string): string =>
  key.length > MAX_PLAIN_KEY_LENGTH ? HASHED + createHash('sha256').update(key).digest('base64') : key;

/** Sorts after every key that begins with a letter or a digit, unless that is stored under its hash. */
export const BEFORE_LONG_KEYS = HASHED;

const BEYOND_D7FF = /[\ud800-\uffff]/;

/**
 * A string that JavaScript sorts as LMDB sorts the key. LMDB compares UTF-8, where characters beyond U+FFFF come last.
 * JavaScript compares UTF-16, where their surrogates come before U+E000 to U+FFFF, so those two ranges are swapped.
 */
export function orderOf(key: string): string {
  const name = storedName(key);
  if (!BEYOND_D7FF.test(name)) return name;
  return name.replace(/[\ud800-\uffff]/g, (unit) =>
    String.fromCharCode(unit.charCodeAt(0) + (unit < '\ue000' ? 0x2000 : -0x800)),
  );
}

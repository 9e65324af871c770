import { createHash } from 'node:crypto';

/** A hash of 66 bits, in characters that need no escaping. */
export const digestOf = (text: string): string => createHash('sha256').update(text).digest('base64url').slice(0, 11);

import type { DeadLetterCode } from '../actor/failure.js';
import { decodeValue } from '../event/decode-value.js';
import type { StoredDeadLetter } from './dead-letters.js';
import { causeOf } from './letter-tally.js';

/** Which dead letters are meant. `null` means those whose agent, or whose event's type, is not known. */
export interface LetterFilter {
  agent?: string | null | undefined;
  key?: string | undefined;
  code?: DeadLetterCode | undefined;
  type?: string | null | undefined;
  /** In milliseconds since the epoch. */
  since?: number | undefined;
  until?: number | undefined;
}

/** Makes a function that decodes a stored letter if it matches. Most others are ruled out without that. */
export function letterMatcher(filter: LetterFilter): (text: string) => StoredDeadLetter | undefined {
  const { since = -Infinity, until = Infinity } = filter;
  const fields = (['agent', 'key', 'code', 'type'] as const).filter((field) => filter[field] !== undefined);
  const needles = fields.flatMap((field) => (filter[field] === null ? [] : JSON.stringify(filter[field])));
  return (text) => {
    if (!needles.every((needle) => text.includes(needle))) return undefined;
    const letter = decodeValue<StoredDeadLetter>(text);
    const facts = { ...causeOf(letter), key: letter.key };
    const time = Date.parse(letter.time);
    return time >= since && time < until && fields.every((field) => facts[field] === filter[field])
      ? letter
      : undefined;
  };
}

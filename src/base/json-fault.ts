import { messageOf } from './errors.js';

/** The one error of `JSON.parse` that quotes its input. The others give a position. */
const EXCERPT = /Unexpected token '(.{1,6}?)', (\.\.\.)?"(.{0,240}?)"(?:\.\.\.)? is not valid JSON/gs;
/** How many characters before the token V8 quotes, when it leaves the start out. */
const LEAD_LENGTH = 10;

export const withoutJsonExcerpt = (text: string): string => text.replace(EXCERPT, 'Unexpected token in JSON');

/** Why `JSON.parse` refused `text`, with a position in place of V8's excerpt. */
export function jsonFault(thrown: unknown, text: string): string {
  return messageOf(thrown).replace(EXCERPT, (_, token: string, cut: string | undefined, excerpt: string) => {
    // Only "near": the same characters may also stand earlier, where they are valid.
    const position = text.indexOf(token, text.indexOf(excerpt) + (cut ? LEAD_LENGTH : 0));
    return `Unexpected token in JSON near position ${position}`;
  });
}

import type { StepContext } from './middleware.js';

const MAX_CAUSE_LENGTH = 2000;
/** A run of this many characters is taken for a quotation. */
const QUOTED_LENGTH = 12;
/** A shorter message would match by chance. */
const MIN_TEXT_LENGTH = 4;

/** An error's text without what it quotes from the conversation. */
export function withoutText(cause: string, { message, toolResults, history }: StepContext): string {
  const said = [message, ...toolResults, ...history].map((each) => ('content' in each ? each.content : each.text));
  return withoutQuotes(cause, said);
}

/** An error's text without what it quotes from these. Providers echo requests, whole or in part. */
export function withoutQuotes(cause: string, said: readonly string[]): string {
  const shown = cause.slice(0, MAX_CAUSE_LENGTH);
  const texts = said
    .filter((text) => text.length >= MIN_TEXT_LENGTH)
    .flatMap((text) => [text, JSON.stringify(text).slice(1, -1)]);
  const runs = new Set<string>();
  for (let at = 0; at + QUOTED_LENGTH <= shown.length; at++) runs.add(shown.slice(at, at + QUOTED_LENGTH));
  const quoted = new Set<string>();
  for (const text of texts) {
    if (text.length < QUOTED_LENGTH) quoted.add(text);
    for (let at = 0; at + QUOTED_LENGTH <= text.length; at++) {
      const run = text.slice(at, at + QUOTED_LENGTH);
      if (runs.has(run)) quoted.add(run);
    }
  }
  const characters = shown.split('');
  for (const run of quoted) {
    for (let at = shown.indexOf(run); at >= 0; at = shown.indexOf(run, at + 1))
      characters.fill('\0', at, at + run.length);
  }
  return characters.join('').replace(/\0+/g, '[text]');
}

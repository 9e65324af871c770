import { withoutJsonExcerpt } from './json-fault.js';

export const REDACTED = '[redacted]';
/** A shorter secret would match by chance and garble the text. */
const MIN_SCRUBBED_LENGTH = 3;

/** Returns a function that takes these secrets out of a reason or a stack, also as JSON or a URL escapes them. */
export function scrubber(secrets: readonly string[]): (text: string) => string {
  const forms = secrets
    .filter((secret) => secret.length >= MIN_SCRUBBED_LENGTH)
    .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())])
    .sort((a, b) => b.length - a.length);
  // A text may be scrubbed twice, and a secret such as "red" must not then be found in the marks.
  const without = (text: string, form: string): string =>
    text.includes(form)
      ? text
          .split(REDACTED)
          .map((piece) => piece.replaceAll(form, REDACTED))
          .join(REDACTED)
      : text;
  // The excerpt in an error of `JSON.parse` may hold part of a secret, which no search for the whole would find.
  return (text) => forms.reduce(without, withoutJsonExcerpt(text));
}

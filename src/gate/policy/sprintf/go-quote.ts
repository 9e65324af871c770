import { isPrintable } from './printable.js';

const ESCAPES: Record<string, string> = {
  '\x07': '\\a',
  '\b': '\\b',
  '\f': '\\f',
  '\n': '\\n',
  '\r': '\\r',
  '\t': '\\t',
  '\v': '\\v',
  '"': '\\"',
  '\\': '\\\\',
};

/** Text in double quotes, as Go writes it. */
export function goQuote(text: string, onlyAscii: boolean): string {
  const escaped = text.replace(/[^ -~]|["\\]/gu, (character) => {
    const code = character.codePointAt(0)!;
    if (code >= 0x80 && !onlyAscii && isPrintable(code)) return character;
    const [prefix, length] = code < 0x80 ? ['\\x', 2] : code < 0x10000 ? ['\\u', 4] : ['\\U', 8];
    return ESCAPES[character] ?? prefix + code.toString(16).padStart(length, '0');
  });
  return `"${escaped}"`;
}

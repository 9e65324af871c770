import { z } from 'zod';
import { printable } from '../../base/printable.js';

export const shortText = z.string().max(200);

export const description = z.string().max(4000).optional();

export const generatedFile = z.object({
  filename: z.string(),
  source: z.string(),
  usage: z.string().optional().describe('How to install and start it'),
});

export type GeneratedFile = z.output<typeof generatedFile>;

/** The only way in which a user's text enters TypeScript: never a comment, a template or an identifier. */
export function literal(text: string): string {
  return printable(JSON.stringify(text));
}

/** Text as the name of a tool or a file: "Read setpoint" gives `read_setpoint`. Empty if it has no letter or digit. */
export function slug(text: string, joiner: '_' | '-'): string {
  if (/^[A-Za-z\d][\w.-]*$/.test(text)) return text;
  const words = text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z\d]+/g);
  return words?.join(joiner) ?? '';
}

import type { ZodType } from 'zod';
import { CallboardError, messageOf, quote } from '../base/errors.js';
import { checkSettings, isRecord, rules } from '../base/settings.js';
import { encodeValue } from '../event/encode-value.js';
import { checkKey } from './keys.js';

/** An actor that starts with the system, and its input. */
export interface Autostart<Input = unknown> {
  key: string;
  input?: Input;
}

export function cannotStart(agent: string, key: unknown, why: string): CallboardError {
  const advice = 'An entry is a key, or `{ key, input }`.';
  return new CallboardError(
    'INVALID_AGENT',
    `agent "${agent}": \`autostart\` cannot start ${quote(key)}: ${why}. ${advice}`,
  );
}

/** An agent's `autostart`, with each entry in full. Throws if one of them could never start. */
export function autostartOf(agent: string, given: readonly unknown[], schema: ZodType | undefined): Autostart[] {
  const keys = new Set<string>();
  return given.map((each) => {
    const entry = (isRecord(each) ? each : { key: each }) as unknown as Autostart;
    checkSettings('INVALID_AGENT', `agent "${agent}": autostart`, entry, { key: rules.string, input: rules.anything }, [
      'key',
    ]);
    try {
      checkKey(agent, entry.key);
      if (keys.has(entry.key)) throw new Error('it is listed twice');
      encodeValue(entry.input, 'input');
      const issue = schema?.safeParse(entry.input).error?.issues[0];
      if (issue) throw new Error(`${['input', ...issue.path.map(String)].join('.')}: ${issue.message}`);
    } catch (error) {
      throw cannotStart(agent, entry.key, messageOf(error).replace(/\.$/, ''));
    }
    keys.add(entry.key);
    return entry;
  });
}

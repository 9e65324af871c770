import type { ToolDefinition } from '../../agent/define-tool.js';
import { REDACTED } from '../../base/scrub.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { Redaction } from '../../gate/secrets.js';
import { type Exchange, NAMES, type Step, type StepCall } from './record.js';
import type { ConversationTurn } from './turn.js';

type Scrub = (text: string) => string;

const redactionOf = (tool: ToolDefinition, input: unknown): Redaction =>
  new Redaction(tool, encodeValue(input, 'input'));

export const hasSecrets = ({ secret }: ToolDefinition): boolean => secret === true || secret.length > 0;

/** What a call must keep until its message is done, if it has a secret. `given` are the model's arguments, an object. */
export function secretOf(tool: ToolDefinition | undefined, input: unknown, given: unknown): StepCall['secret'] {
  if (!tool || !hasSecrets(tool)) return undefined;
  if (tool.secret === true)
    return { input, redacted: Object.fromEntries(Object.keys(given as object).map((name) => [name, REDACTED])) };
  const { whole } = redactionOf(tool, input);
  if (whole === encodeValue(input, 'input')) return undefined;
  return { input, redacted: input === given ? decodeValue(whole) : { input: decodeValue(whole) } };
}

/**
 * Takes the secret arguments of a message that is done out of all that the model had seen. A person may have typed them,
 * in this message or an earlier one, and a tool or the model may have repeated them.
 */
export function forgetSecrets(turn: ConversationTurn, { number, steps }: Exchange): void {
  const { conversation, settings } = turn;
  const scrubs: Scrub[] = [];
  for (let at = 1; at <= steps; at++) {
    const { message, calls } = turn.editStep({ number }, at);
    for (const [index, call] of calls.entries()) {
      if (!call.secret) continue;
      const asked = message.toolCalls[index]!;
      const { tool } = settings.tools.get(asked.tool) ?? {};
      if (tool) scrubs.push(redactionOf(tool, call.secret.input).scrub);
      asked.input = call.secret.redacted;
      delete call.secret;
      delete message.engineData;
    }
  }
  const scrub: Scrub = (text) => scrubs.reduce((result, each) => each(result), text);
  for (const other of new Set([...conversation.window, number])) {
    if (!turn.openOf(other)) scrubExchange(turn, turn.exchange({ number: other }), scrub);
  }
  if (conversation.summarised) turn.put(NAMES.summary, scrub(turn.get<string>(NAMES.summary)!));
}

function scrubExchange(turn: ConversationTurn, { number, steps, text, ending }: Exchange, scrub: Scrub): void {
  const clean = (value: unknown): unknown => scrubbed(value, scrub);
  const differs = (value: unknown): boolean => encodeValue(clean(value), 'step') !== encodeValue(value, 'step');
  if (differs([text, ending?.text])) {
    // A digest would let the secret be guessed.
    Object.assign(turn.edit({ number }), { text: scrub(text), digest: '' });
    if (ending?.text) ending.text = scrub(ending.text);
  }
  for (let at = 1; at <= steps; at++) {
    const { message, calls }: Step = turn.step(number, at);
    if (!differs([message, calls])) continue;
    turn.editStep({ number }, at);
    // Signed reasoning is refused once it is changed, so it goes whole.
    if (differs(message.engineData)) delete message.engineData;
    message.text = scrub(message.text);
    for (const call of message.toolCalls) call.input = clean(call.input);
    for (const { result, shown } of calls) {
      if (result) result.content = scrub(result.content);
      if (shown) shown.input = clean(shown.input);
    }
  }
}

function scrubbed(value: unknown, scrub: Scrub): unknown {
  if (typeof value === 'string') return scrub(value);
  if (typeof value === 'number') return scrub(String(value)) === REDACTED ? REDACTED : value;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => scrubbed(item, scrub));
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, scrubbed(item, scrub)]));
}

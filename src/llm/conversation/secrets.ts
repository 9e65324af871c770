import type { ToolDefinition } from '../../agent/define-tool.js';
import { textsIn } from '../../agent/secret-fields.js';
import { REDACTED } from '../../base/scrub.js';
import { hide } from '../../gate/secrets.js';
import { type Exchange, NAMES, type Step, type StepCall } from './record.js';
import type { ConversationTurn } from './turn.js';

type Scrub = (text: string) => string;

/** A shorter secret is taken only out of its own argument. */
const MIN_LENGTH = 3;
/** A shorter one, such as a PIN, may by chance be an order's number or a price. */
const DISTINCT_LENGTH = 8;

export const hasSecrets = ({ secret }: ToolDefinition): boolean => secret === true || secret.length > 0;

/** What a call must keep until its message is done, if it has a secret. `given` are the model's arguments, an object. */
export function secretOf(tool: ToolDefinition | undefined, input: unknown, given: unknown): StepCall['secret'] {
  if (!tool || !hasSecrets(tool)) return undefined;
  if (tool.secret === true) {
    const redacted = Object.fromEntries(Object.keys(given as object).map((name) => [name, REDACTED]));
    return { texts: textsIn([input]), redacted };
  }
  const [copy, hidden] = [structuredClone(input), [] as unknown[]];
  for (const path of tool.secret) hide(copy, path.split('.'), hidden);
  return hidden.length === 0
    ? undefined
    : { texts: textsIn(hidden), redacted: input === given ? copy : { input: copy } };
}

/** Those of all of an exchange's calls. */
export function secretsOf(turn: ConversationTurn, { number, steps }: Exchange): string[] {
  const calls = Array.from({ length: steps }, (_, at) => turn.step(number, at + 1).calls).flat();
  return calls.flatMap(({ secret }) => secret?.texts ?? []);
}

/** A number is found however it is grouped, as a card's is. A short secret is not found within a longer word or number. */
function patternOf(secret: string): string {
  const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
  const forms = /^\d[\d -]{2,62}\d$/.test(secret)
    ? [[...secret.replace(/\D/g, '')].join('[ -]?')]
    : [secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(secret.toWellFormed())].map(escaped);
  const any = `(?:${forms.join('|')})`;
  return secret.length < DISTINCT_LENGTH ? `(?<![a-zA-Z\\d]|\\d[.,])${any}(?![a-zA-Z\\d]|[.,]\\d)` : any;
}

/** A regular expression has a limit of size, and a text this long is not written in several forms. */
const MAX_PATTERN_LENGTH = 256;

function scrubberOf(secrets: readonly string[]): Scrub {
  const searches = [...new Set(secrets)]
    .filter(({ length }) => length >= MIN_LENGTH)
    .sort((a, b) => b.length - a.length)
    .map((secret) => (secret.length > MAX_PATTERN_LENGTH ? secret : new RegExp(patternOf(secret), 'g')));
  return (text) => searches.reduce<string>((result, search) => result.replaceAll(search, REDACTED), text);
}

/**
 * Takes the secret arguments of a message that is done out of all that the model had seen, and returns them. A person may have
 * typed them, in this message or an earlier one, and a tool or the model may have repeated them. A short one is left in the
 * calls and results of earlier messages, where it would be a coincidence.
 */
export function forgetSecrets(turn: ConversationTurn, exchange: Exchange): string[] {
  const { conversation } = turn;
  const { number, steps } = exchange;
  const secrets = secretsOf(turn, exchange);
  for (let at = 1; at <= steps; at++) {
    const { message, calls } = turn.editStep({ number }, at);
    for (const [index, call] of calls.entries()) {
      if (call.secret?.redacted !== undefined) {
        message.toolCalls[index]!.input = call.secret.redacted;
        delete message.engineData;
      }
      delete call.secret;
    }
  }
  const all = scrubberOf(secrets);
  const distinct = scrubberOf(secrets.filter(({ length }) => length >= DISTINCT_LENGTH));
  for (const other of new Set([...conversation.window, number])) {
    if (turn.openOf(other)) continue;
    const seen = turn.exchange({ number: other });
    scrubTexts(turn, seen, all);
    for (let at = 1; at <= seen.steps; at++) scrubStep(turn, other, at, all, other === number ? all : distinct);
  }
  if (conversation.summarised) turn.put(NAMES.summary, all(turn.get<string>(NAMES.summary)!));
  return secrets;
}

/** Whether a text could be the one that this is left of, whatever its secrets were. */
export function couldBe(redacted: string, text: string): boolean {
  const [first = '', ...rest] = redacted.split(REDACTED);
  let at = first.length;
  for (const piece of rest) {
    at = text.indexOf(piece, at + 1);
    if (at < 0) return false;
    at += piece.length;
  }
  return text.startsWith(first) && text.endsWith(rest.at(-1) ?? '');
}

function scrubTexts(turn: ConversationTurn, { number, text, ending }: Exchange, scrub: Scrub): void {
  const [said, answered] = [scrub(text), ending?.text && scrub(ending.text)];
  if (said === text && answered === ending?.text) return;
  const exchange = turn.edit({ number });
  // A digest would let the secret be guessed.
  if (said !== text) Object.assign(exchange, { text: said, digest: '' });
  if (answered) ending!.text = answered;
}

function scrubStep(turn: ConversationTurn, number: number, at: number, scrubText: Scrub, scrubData: Scrub): void {
  const { message, calls }: Step = turn.step(number, at);
  const before = JSON.stringify([message, calls]);
  const { engineData } = message;
  // Signed reasoning is refused once it is changed, so it goes whole.
  if (JSON.stringify(scrubbed(engineData, scrubText)) !== JSON.stringify(engineData)) delete message.engineData;
  message.text = scrubText(message.text);
  for (const call of message.toolCalls) call.input = scrubbed(call.input, scrubData);
  for (const { result, shown } of calls) {
    if (result) result.content = scrubbedContent(result.content, scrubData);
    if (shown) shown.input = scrubbed(shown.input, scrubData);
  }
  if (JSON.stringify([message, calls]) !== before) turn.editStep({ number }, at);
}

/** What was JSON stays JSON. */
function scrubbedContent(content: string, scrub: Scrub): string {
  const plain = scrub(content);
  try {
    return plain === content ? content : JSON.stringify(scrubbed(JSON.parse(content), scrub));
  } catch {
    return plain;
  }
}

function scrubbed(value: unknown, scrub: Scrub): unknown {
  if (typeof value === 'string') return scrub(value);
  if (typeof value === 'number') return scrub(String(value)) === String(value) ? value : REDACTED;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => scrubbed(item, scrub));
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, scrubbed(item, scrub)]));
}

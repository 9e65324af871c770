import type { PlainEvent } from '../../agent/plain.js';
import { quote } from '../../base/errors.js';
import { jsonFault } from '../../base/json-fault.js';
import { userName } from '../../base/user-name.js';
import { withExactIntegers } from '../../event/json-integers.js';
import { unlessForbidden } from '../../http/exchange.js';
import type { RemoteSystem } from '../../system/operations/control.js';
import type { BroadcastOptions } from '../../system/operations/system.js';
import { actorName, failureText } from '../format.js';
import { misuse } from '../options.js';
import { EXIT, print, printJson, warn } from '../output.js';
import { closing, reachToChange, type Whereabouts } from '../reach.js';

interface Options extends Whereabouts {
  agents?: string;
  timeoutMs?: number;
  json?: boolean;
}

export async function start(agent: string, key: string, text: string | undefined, options: Options): Promise<number> {
  const input = text === undefined ? undefined : parse('the input', text);
  await onSystem(options, (system) => system.start(agent, key, { input, timeoutMs: options.timeoutMs }));
  if (options.json) printJson({ agent, key });
  else print([`Started ${actorName(agent, key)}.`]);
  return EXIT.ok;
}

export async function send(agent: string, key: string, text: string, options: Options & { id?: string; ask?: true }) {
  const { id, ask, timeoutMs, json } = options;
  if (timeoutMs !== undefined && !ask) throw misuse('--timeout-ms is how long to wait for a reply. Add --ask.');
  const event = eventIn(text);
  if (ask) {
    printValue('reply', await onSystem(options, (system) => system.ask(agent, key, event, { id, timeoutMs })), json);
    return EXIT.ok;
  }
  await onSystem(options, (system) => system.send(agent, key, event, { id }));
  if (json) printJson({ accepted: 1 });
  else print([`Sent ${quote(event.type)} to ${actorName(agent, key)}.`]);
  return EXIT.ok;
}

export async function broadcast(agent: string, text: string, options: Options & BroadcastOptions): Promise<number> {
  const { state, tag, prefix, id } = options;
  const event = eventIn(text);
  await onSystem(options, (system) => system.broadcast(agent, event, { state, tag, prefix, id, caller: userName() }));
  if (options.json) printJson({ agent });
  else print([`Broadcast ${quote(event.type)} to the actors of ${agent} that match.`]);
  return EXIT.ok;
}

export async function result(agent: string, key: string, options: Options): Promise<number> {
  const { timeoutMs, json } = options;
  printValue('output', await onSystem(options, (system) => system.result(agent, key, { timeoutMs })), json);
  return EXIT.ok;
}

export async function resume(agent: string, key: string, options: Options): Promise<number> {
  const view = await onSystem(options, async (system) => {
    await system.resume(agent, key, { caller: userName() });
    return unlessForbidden(system.inspect(agent, key));
  });
  const { status, failure } = view ?? {};
  if (failure) warn(`Failed again: ${failureText(failure)}`);
  if (options.json) printJson({ agent, key, status, failure });
  else print([`Resumed ${actorName(agent, key)}.${status ? ` Its status is ${status}.` : ''}`]);
  return failure ? EXIT.failed : EXIT.ok;
}

export async function purge(agent: string, key: string, options: Options): Promise<number> {
  const existed = await onSystem(options, async (system) => {
    // Not known if the token may not view, or if the agent is gone.
    const found = await system.inspect(agent, key).then(Boolean, () => undefined);
    await system.purge(agent, key, { caller: userName() });
    return found;
  });
  const none = `There was no actor ${actorName(agent, key)}. Its dead letters and audit records, if any, are purged.`;
  if (options.json) printJson({ agent, key, existed });
  else print([existed === false ? none : `Purged ${actorName(agent, key)}.`]);
  return EXIT.ok;
}

export async function compact(options: Options): Promise<number> {
  await onSystem(options, (system) => system.compact());
  if (options.json) printJson({});
  else print(['Compacted: the bytes of every purged actor are gone.']);
  return EXIT.ok;
}

function onSystem<Result>(options: Options, work: (system: RemoteSystem) => Promise<Result>): Promise<Result> {
  return closing(reachToChange(options), work);
}

function eventIn(text: string): PlainEvent {
  // Whatever looks like JSON is read as JSON, so that a slip in the quoting cannot become an event's type.
  const event = /^\s*["'[{]/.test(text) ? (parse('the event', text) as PlainEvent) : { type: text };
  if (typeof event.type !== 'string') throw misuse('the event must be a type, or a JSON object with a "type".');
  return event;
}

function parse(what: string, text: string): unknown {
  try {
    return withExactIntegers(JSON.parse(text), text);
  } catch (error) {
    throw misuse(`${what} is not JSON: ${jsonFault(error, text)}. In a shell, put it in single quotes.`);
  }
}

/** A reply or an output is JSON either way. With `--json` it is a field, as in the HTTP API. */
function printValue(field: string, value: unknown, json: boolean | undefined): void {
  if (json) printJson({ [field]: value });
  else if (value !== undefined) printJson(value);
}

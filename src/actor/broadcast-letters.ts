// A broadcast leaves its sender as one letter for each partition, all in one commit. So it is relayed as any mail is:
// exactly once, and in order with the sender's other outputs. `partition/broadcasts.ts` takes it from there.
import { partitionOf } from '../agent/keys.js';
import { checkNames, STATE_RULE } from '../agent/state-filter.js';
import type { BroadcastFilter } from '../agent/turn-scope.js';
import { CallboardError, isCallboardError, messageOf } from '../base/errors.js';
import { checkSettings, rules } from '../base/settings.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { validateEvent } from '../event/validate.js';
import type { Environment } from './environment.js';
import type { Audience } from './mail.js';
import { markOf } from './mark.js';
import { signOutput, withinSize } from './outputs.js';
import type { RunningAgent } from './running-agent.js';
import { checkType } from './start.js';

export interface Broadcast {
  agent: string;
  event: CloudEvent;
  filter: BroadcastFilter;
}

/** Its `key` only leads it to its partition. */
export interface BroadcastLetter {
  agent: string;
  key: string;
  event: CloudEvent;
  to: Audience;
}

/** There is a copy for each partition in the sender's commit. */
const MAX_BROADCAST_BYTES = 64 * 1024;

export const FILTER_RULES = { state: STATE_RULE, tag: rules.text, prefix: rules.string };

/** A key that hashes to this partition. */
export function keyOfPartition(partition: number, partitions: number): string {
  let number = 0;
  while (partitionOf(`callboard.broadcast.${number}`, partitions) !== partition) number++;
  return `callboard.broadcast.${number}`;
}

/** Stands for an actor's key in a letter's signature and mark, so that neither holds for another audience. */
export const addressOf = ({ among, state, tag, prefix }: Audience): string =>
  `callboard.broadcast ${JSON.stringify({ among: among[0], state, tag, prefix })}`;

/** `sender` is the agent that broadcasts, if one does. */
export function broadcastLetters(
  env: Environment,
  { agent, event, filter }: Broadcast,
  sender?: string,
): BroadcastLetter[] {
  const { partitions } = env.settings;
  checkSettings('INVALID_OPTION', 'broadcast', filter, FILTER_RULES);
  const machine = env.agents.get(agent)?.definition.machine;
  if (machine) checkNames('broadcast', [machine.root], { ...filter, agent });
  withinSize('the broadcast', encodeValue({ event, filter }, 'broadcast'), MAX_BROADCAST_BYTES);
  return Array.from({ length: partitions }, (_, partition) => {
    const to: Audience = { ...filter, among: [[partition, partitions]] };
    const signed = sender === undefined ? event : signOutput(env, sender, event, { agent, key: addressOf(to) });
    return { agent, key: keyOfPartition(partition, partitions), event: signed, to };
  });
}

/** Throws what each of the agent's actors would otherwise make a dead letter of. */
export function checkBroadcast(agent: RunningAgent, event: CloudEvent): void {
  const { signedBy } = agent.definition;
  checkType(validateEvent(event));
  if (signedBy && event.svidsignature === undefined) throw unsigned(agent);
  agent.prepare(decodeValue(encodeValue(event, 'event')));
}

/** As `checkBroadcast`, outside a turn. A schema is user code that may never return, so it is watched as a turn is. */
export function checkWatched({ watch }: Environment, agent: RunningAgent, event: CloudEvent): void {
  const verdict = watch.begin(agent.index, markOf(agent.name, event.source, event.id));
  try {
    if (verdict !== undefined) throw new Error(verdict);
    checkBroadcast(agent, event);
  } catch (error) {
    if (isCallboardError(error)) throw new CallboardError(error.code, error.message);
    throw new CallboardError(
      'INVALID_DATA',
      `agent "${agent.name}": the broadcast's data could not be checked: ${messageOf(error)}`,
    );
  } finally {
    watch.end();
  }
}

export function unsigned({ name, definition }: RunningAgent): CallboardError {
  const rule = `agent "${name}" takes only events signed by ${definition.signedBy!.join(' or ')}`;
  const advice = 'Broadcast from the machine of an agent that `signedBy` lists, in a system with an `identity`.';
  return new CallboardError('UNSIGNED_EVENT', `${rule}, and nobody has signed for this broadcast. ${advice}`);
}

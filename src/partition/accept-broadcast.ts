import { type Broadcast, broadcastLetters, checkBroadcast, unsigned } from '../actor/broadcast-letters.js';
import type { Environment } from '../actor/environment.js';
import { markOf } from '../actor/mark.js';
import { mailOutput } from '../actor/outputs.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { unknownAgent } from '../agent/load-agents.js';
import { CallboardError, isCallboardError, messageOf } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { Partition } from './partition.js';

export type BroadcastCommand = Broadcast & { op: 'broadcast'; caller: string | undefined; trace: string | undefined };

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

/**
 * Commits the letters of a program's broadcast, unless it is a repeat. The event's id picks the partition that does this.
 * Returns the number of the output that must be settled before the caller may go on.
 */
export function acceptBroadcast({ env, answers, outbox, audit }: Partition, command: BroadcastCommand): number {
  const { agent: name, event, filter, caller, trace } = command;
  const agent = env.agents.get(name);
  if (!agent && !env.gaps.ofAgent(name)) throw unknownAgent(name, env.agents.keys());
  if (agent?.definition.signedBy) throw unsigned(agent);
  answers.once(JSON.stringify([name, event.source, event.id]), () => {
    const letters = broadcastLetters(env, command);
    if (agent) checkWatched(env, agent, event);
    const outputs = letters.map((letter) => ({ ...mailOutput(letter, 1), caller, trace }));
    for (const output of outputs) outbox.add(output);
    audit.addAct({ act: 'broadcast', caller, agent: name, input: { type: event.type, id: event.id, ...filter } });
  });
  return outbox.last;
}

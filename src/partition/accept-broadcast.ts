import { type Broadcast, broadcastLetters, checkWatched, unsigned } from '../actor/broadcast-letters.js';
import { mailOutput } from '../actor/outputs.js';
import { unknownAgent } from '../agent/load-agents.js';
import { digestOf } from '../base/digest.js';
import type { Partition } from './partition.js';

export type BroadcastCommand = Broadcast & { op: 'broadcast'; caller: string | undefined; trace: string | undefined };

/**
 * Commits the letters of a program's broadcast, unless it is a repeat. The event's id picks the partition that does this.
 * Returns the number of the output that must be settled before the caller may go on.
 */
export function acceptBroadcast(
  { env, answers, outbox, audit }: Partition,
  command: BroadcastCommand,
  acceptedAt: number,
): number {
  const { agent: name, event, filter, caller, trace } = command;
  const agent = env.agents.get(name);
  if (!agent && !env.gaps.ofAgent(name)) throw unknownAgent(name, env.agents.keys());
  if (agent?.definition.signedBy) throw unsigned(agent);
  answers.once(JSON.stringify([name, event.source, event.id]), () => {
    const letters = broadcastLetters(env, command);
    if (agent) checkWatched(env, agent, event);
    const outputs = letters.map((letter) => ({ ...mailOutput(letter, 1), caller, trace, acceptedAt }));
    for (const output of outputs) outbox.add(output);
    // A prefix may be a customer's name, and a purge would not find it here.
    const { prefix, ...rest } = filter;
    const input = { type: event.type, id: event.id, ...rest, ...(prefix && { prefixHash: digestOf(prefix) }) };
    audit.addAct({ act: 'broadcast', caller, agent: name, input });
  });
  return outbox.last;
}

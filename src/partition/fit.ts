import type { ActorRecord } from '../actor/actor-record.js';
import type { Actors } from '../actor/actors.js';
import type { Environment } from '../actor/environment.js';
import type { RunningAgent } from '../actor/running-agent.js';
import type { Upgraded } from '../actor/upgrade.js';
import type { ActorView } from '../actor/view.js';
import { splitActorId } from '../agent/keys.js';
import { messageOf } from '../base/errors.js';
import type { Fit } from './stored-actors.js';

type Show = (agent: RunningAgent, key: string, upgraded: Upgraded) => Partial<ActorView>;

const valueAndContext: Show = (_agent, _key, { position, context }) => ({ value: position!.value, context });

/** The fields of the view that loading the record would change, or `undefined` if the actor has expired. */
export function fit(
  { env, actors }: { env: Environment; actors: Actors },
  id: string,
  text: string,
  record: ActorRecord,
  show: Show = valueAndContext,
): ReturnType<Fit> {
  const { agent, key } = splitActorId(id);
  const running = env.agents.get(agent);
  const doneAt = record[3]?.doneAt;
  if (doneAt !== undefined) return running && actors.hasExpired(running, doneAt) ? undefined : {};
  if (!running) return { status: 'parked', parked: 'the actor is of an agent that this code does not have' };
  try {
    const upgraded = actors.peek(running, key, id, text);
    if (!upgraded.changes) return {};
    return { ...show(running, key, upgraded), ...(upgraded.position!.done && { status: 'done' }) };
  } catch (error) {
    return { status: 'parked', parked: `the actor is ${messageOf(error)}` };
  }
}

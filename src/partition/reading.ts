import type { Actor } from '../actor/actor.js';
import type { ActorRecord } from '../actor/actor-record.js';
import { lifeOf, statusOf } from '../actor/life.js';
import { type ActorSummary, type ActorView, readRecord, storedStatus, viewOf } from '../actor/view.js';
import { splitActorId } from '../agent/keys.js';
import type { MachineLogic } from '../statechart/logic.js';
import { encodeValue } from '../value/encode-value.js';
import { type Listing, readSlice } from './listings.js';
import type { Partition } from './partition.js';
import type { Slice, SliceRequest } from './slice.js';

export function inspect(
  partition: Partition,
  actor: Actor,
  details: boolean,
  arrivedAt: number,
): ActorView | undefined {
  const { records, recent } = partition.parts;
  partition.schedule.catchUp(actor, arrivedAt);
  partition.delivery.turns.save(actor);
  const text = records.table('actors').get(actor.id);
  if (text === undefined) return undefined;
  const record = readRecord(actor.key, text);
  const view: ActorView = {
    ...viewOf(record, actor.mailbox?.state, details),
    status: statusOf(lifeOf(actor)),
    tags: tagsOf(actor.agent.chart.root, record),
  };
  if (actor.agent.definition.remember > 0) view.recent = recent.of(actor);
  if (actor.parked !== undefined) view.parked = `the actor is ${actor.parked}`;
  return view;
}

function tagsOf(machine: MachineLogic, [, position]: ActorRecord): string[] {
  try {
    return [...machine.restore(position).tags];
  } catch {
    // The actor is parked, or finished in a state that this code no longer has.
    return [];
  }
}

export function list(partition: Partition, request: Listing & SliceRequest): Slice {
  const { records, env, meta } = partition.parts;
  partition.delivery.turns.saveAll();
  const summarize = (text: string, id: string) => summaryOf(partition, text, id);
  return readSlice({ records, time: env.time, meta, summarize }, request);
}

/** As `inspect` would show the actor under this code. */
function summaryOf({ parts: { env, actors, mailboxes } }: Partition, text: string, id: string): string | undefined {
  const { agent, key } = splitActorId(id);
  const running = env.agents.get(agent);
  const record = readRecord(key, text);
  const [, { value }, context, { doneAt } = {}] = record;
  if (running && doneAt !== undefined && actors.hasExpired(running, doneAt)) return undefined;
  const summary: ActorSummary = { agent, key, status: storedStatus(record, mailboxes.of(id)?.state), value, context };
  try {
    const fitted = doneAt === undefined ? actors.peek(running!, key, id, text) : undefined;
    const changed = fitted?.changes && { value: fitted.position!.value, context: fitted.context };
    return encodeValue({ ...summary, ...changed }, 'actor');
  } catch {
    return encodeValue({ ...summary, status: 'parked' }, 'actor');
  }
}

import type { Actor } from '../actor/actor.js';
import type { ActorRecord } from '../actor/actor-record.js';
import { lifeOf, statusOf } from '../actor/life.js';
import type { MailboxState } from '../actor/mailbox.js';
import { rememberedIn } from '../actor/recent-events.js';
import { type ActorSummary, type ActorView, readRecord, storedStatus, viewOf } from '../actor/view.js';
import { actorId, splitActorId } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { messageOf } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { MachineLogic } from '../statechart/logic.js';
import type { Tables } from '../store/records.js';
import { type Listing, readSlice } from './listings.js';
import type { Partition } from './partition.js';
import type { Slice, SliceRequest } from './slice.js';

export function inspect(
  partition: Partition,
  actor: Actor,
  details: boolean,
  arrivedAt: number,
): ActorView | undefined {
  const { records, recent } = partition;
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
  const { records, env, meta, mailboxes } = partition;
  partition.delivery.turns.saveAll();
  const summarize = (text: string, id: string) => summaryOf(partition, text, id, mailboxes.of(id)?.state);
  return readSlice({ records, time: env.time, meta, summarize }, request);
}

/** As `list`, from the last commit. */
export function listStale(partition: Partition, request: Listing & SliceRequest): Slice {
  const { env, meta } = partition;
  const records = partition.records.asCommitted();
  const summarize = (text: string, id: string) => summaryOf(partition, text, id, mailboxIn(records, id));
  return readSlice({ records, time: env.time, meta, summarize }, request);
}

/** As `inspect`, from the last commit. The actor is not loaded, so no overdue timer fires and no upgrade is stored. */
export function inspectStale(
  partition: Partition,
  { agent: name, key, details }: { agent: string; key: string; details: boolean },
): ActorView | undefined {
  const { agents } = partition.env;
  const agent = agents.get(name);
  if (!agent) throw unknownAgent(name, agents.keys());
  const records = partition.records.asCommitted();
  const id = actorId(name, key);
  const text = records.table('actors').get(id);
  if (text === undefined) return undefined;
  const record = readRecord(key, text);
  const fitted = fit(partition, id, text, record);
  if (!fitted) return undefined;
  const view = { ...storedView(records, id, record, details), tags: tagsOf(agent.chart.root, record), ...fitted };
  if (agent.definition.remember > 0) view.recent ??= [];
  return view;
}

export function mailboxIn(records: Tables, id: string): MailboxState | undefined {
  const text = records.table('mailboxes').get(id);
  return text === undefined ? undefined : decodeValue<MailboxState>(text);
}

/** All that the records say of an actor without its agent's code. */
export function storedView(
  records: Tables,
  id: string,
  record: ActorRecord,
  details: boolean,
): Omit<ActorView, 'tags'> {
  const view = viewOf(record, mailboxIn(records, id), details);
  const remembered = record[3]?.remembered;
  if (!remembered) return view;
  const texts = rememberedIn(records.table('remembered'), { id, remembered });
  return { ...view, recent: texts.map((event) => decodeValue<CloudEvent>(event)) };
}

/** As `inspect` would show the actor under this code. */
function summaryOf(
  partition: Partition,
  text: string,
  id: string,
  mailbox: MailboxState | undefined,
): string | undefined {
  const { agent, key } = splitActorId(id);
  const record = readRecord(key, text);
  const fitted = fit(partition, id, text, record);
  if (!fitted) return undefined;
  const { parked, ...shown } = fitted;
  const summary: ActorSummary = {
    agent,
    key,
    status: storedStatus(record, mailbox),
    value: record[1].value,
    context: record[2],
  };
  try {
    return encodeValue({ ...summary, ...shown }, 'actor');
  } catch {
    // Its migration gave a context that cannot be stored.
    return encodeValue({ ...summary, status: 'parked' }, 'actor');
  }
}

/** The fields of the view that loading the record would change, or `undefined` if the actor has expired. */
function fit(
  { env, actors }: Partition,
  id: string,
  text: string,
  record: ActorRecord,
): Partial<Pick<ActorView, 'status' | 'value' | 'context' | 'parked'>> | undefined {
  const { agent, key } = splitActorId(id);
  const running = env.agents.get(agent);
  const doneAt = record[3]?.doneAt;
  if (doneAt !== undefined) return running && actors.hasExpired(running, doneAt) ? undefined : {};
  try {
    const { changes, position, context } = actors.peek(running!, key, id, text);
    return changes ? { value: position!.value, context } : {};
  } catch (error) {
    return { status: 'parked', parked: `the actor is ${messageOf(error)}` };
  }
}

import type { Actor } from '../actor/actor.js';
import { type ActorRecord, encodeActor } from '../actor/actor-record.js';
import { readAttachments } from '../actor/attachments.js';
import { readHistory } from '../actor/history.js';
import type { RunningAgent } from '../actor/running-agent.js';
import type { HistoryEntry } from '../actor/turn-view.js';
import { type ActorView, readRecord, viewOf } from '../actor/view.js';
import type { AttachmentPage, AttachmentQuery } from '../agent/chat-hooks.js';
import { actorId } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { CallboardError } from '../base/errors.js';
import type { Tables } from '../store/records.js';
import { type BucketCount, countActors, tagsOf } from './find-actors.js';
import { fit } from './fit.js';
import { type Listing, readSlice } from './listings.js';
import type { Partition } from './partition.js';
import type { Slice, SliceRequest } from './slice.js';
import { type Fit, mailboxIn, storedView } from './stored-actors.js';

/** The partition's own records, with all that its turns have done so far. */
export function upToDate(partition: Partition): Tables {
  partition.saveActors();
  partition.audit.endBlock();
  return partition.records;
}

/**
 * A preview of an actor that new code upgrades, unless a timer or a broadcast is due for it. A read must not load such
 * an actor: that would store the upgrade, for which a rollback would park it.
 */
export function previewIfIdle(partition: Partition, agent: RunningAgent, key: string, time: number): Actor | undefined {
  const actor = partition.actors.preview(agent, key);
  if (!actor) return undefined;
  const dueAt = Math.min(partition.wakes.of(actor.id), actor.nextTimer?.at ?? Infinity);
  return dueAt > time && !partition.broadcasts.isFor(actor) ? actor : undefined;
}

/** As `upToDate`, for one actor, whose timers that were due by this time are fired first. */
export function catchUp(partition: Partition, { agent, key }: { agent: string; key: string }, time: number): Tables {
  const running = partition.env.agents.get(agent);
  if (!running || previewIfIdle(partition, running, key, time)) return partition.records;
  const actor = partition.actors.get(running, key);
  partition.broadcasts.reach(actor);
  partition.schedule.catchUp(actor, time);
  partition.delivery.turns.save(actor);
  partition.mailboxes.store([actor]);
  return partition.records;
}

/** The actors of an agent that only another release has can be read too. */
export function checkAgent({ env: { agents, gaps } }: Partition, name: string): void {
  if (!agents.has(name) && !gaps.ofAgent(name)) throw unknownAgent(name, agents.keys());
}

export function history(
  partition: Partition,
  records: Tables,
  { agent, key, ...page }: { agent: string; key: string } & Parameters<typeof readHistory>[2],
): HistoryEntry[] {
  const keep = partition.env.agents.get(agent)?.definition.history;
  if (keep === 0)
    throw new CallboardError(
      'INVALID_OPTION',
      `agent "${agent}" keeps no history. Set \`history: true\` in defineAgent.`,
    );
  if (!inspect(partition, records, { agent, key, details: false })) return [];
  return readHistory(records.table('history'), actorId(agent, key), page, keep);
}

export function attachments(records: Tables, query: { agent: string; key: string } & AttachmentQuery): AttachmentPage {
  return readAttachments(records.table('attachments'), actorId(query.agent, query.key), query);
}

export function count({ env, meta }: Partition, records: Tables, agent: string | undefined): BucketCount[] {
  return countActors({ records, time: env.time, agents: env.agents, meta }, agent);
}

/** A slice of a list. `records` are the partition's own, with every actor saved, or those of its last commit. */
export function list(partition: Partition, records: Tables, request: Listing & SliceRequest): Slice {
  const fitted = (id: string, text: string, record: ActorRecord) => fit(partition, id, text, record);
  const { time, agents } = partition.env;
  return readSlice({ records, time, agents, meta: partition.meta, fit: fitted }, request);
}

/** As `fit`, with the children, timers and calls that an upgrade gives, which a list does not show. */
const wholeFit =
  (partition: Partition, records: Tables, details: boolean): Fit =>
  (id, text, record) =>
    fit(partition, id, text, record, (agent, key, upgraded) => {
      const next = encodeActor(partition.actors.copyOf(agent, key, upgraded));
      return viewOf(readRecord(key, next), mailboxIn(records, id), details);
    });

/** An actor as its record in `records` is under this code. It is not loaded, so no timer fires and no upgrade is stored. */
export function inspect(
  partition: Partition,
  records: Tables,
  { agent: name, key, details }: { agent: string; key: string; details: boolean },
  fitOf: Fit = wholeFit(partition, records, details),
): ActorView | undefined {
  const { agents } = partition.env;
  const agent = agents.get(name);
  checkAgent(partition, name);
  const view = storedView(records, actorId(name, key), details, (id, text, record) => {
    const fitted = fitOf(id, text, record);
    return fitted && { tags: [...tagsOf(agents, name, fitted.value ?? record[1].value)], ...fitted };
  });
  if (view && agent && agent.definition.remember > 0)
    view.recent = view.recent?.slice(-agent.definition.remember) ?? [];
  return view as ActorView | undefined;
}

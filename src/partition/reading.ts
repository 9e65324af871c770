import type { ActorRecord } from '../actor/actor-record.js';
import { readAttachments } from '../actor/attachments.js';
import { readHistory } from '../actor/history.js';
import type { HistoryEntry } from '../actor/turn-view.js';
import type { ActorView } from '../actor/view.js';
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
import { type Fit, storedView } from './stored-actors.js';

/** The partition's own records, with all that its turns have done so far. */
export function upToDate(partition: Partition): Tables {
  partition.saveActors();
  partition.audit.endBlock();
  return partition.records;
}

/** The same for one actor, whose timers that were due by this time are fired first. */
export function catchUp(partition: Partition, { agent, key }: { agent: string; key: string }, time: number): Tables {
  const running = partition.env.agents.get(agent);
  if (!running) return partition.records;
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

/** An actor as its record in `records` is under this code. It is not loaded, so no timer fires and no upgrade is stored. */
export function inspect(
  partition: Partition,
  records: Tables,
  { agent: name, key, details }: { agent: string; key: string; details: boolean },
  fitOf: Fit = (...stored) => fit(partition, ...stored),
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

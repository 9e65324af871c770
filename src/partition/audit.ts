import { type Act, type AuditEntry, type AuditTrail, type EarlierAct, shortReason } from '../actor/audit-record.js';
import type { CallRecord } from '../actor/call-record.js';
import type { Environment } from '../actor/environment.js';
import type { Traced } from '../actor/mail.js';
import { partitionOf } from '../agent/keys.js';
import { covers, RUNTIME_TOKEN } from '../agent/subjects.js';
import { rfc3339 } from '../base/clock.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import { traceIdOf } from '../telemetry/trace-context.js';
import { AUDIT_KINDS, auditEvents, NEXT_ROW, stepRow } from './audit-rows.js';
import { blockWith, idAt } from './audit-search.js';
import type { Meta } from './meta.js';
import type { Outbox } from './outbox.js';

const BLOCK_BYTES = 32 * 1024;
const TRIM_EVERY_MS = 3_600_000;
const TRIM_AT_ONCE_BYTES = 4 * 2 ** 20;

/** The partition whose trail has the acts that concern no one key. It is where a search for their `key`, '', looks. */
export const partitionOfActs = (partitions: number): number => partitionOf('', partitions);

interface PartitionServices {
  env: Environment;
  outbox: Outbox;
  meta: Meta;
  purges: { since(call: CallRecord): boolean };
  orderedId(count?: number): string;
  idOf(stamp: number): string;
}

/** One partition's audit trail. */
export class Audit implements AuditTrail {
  readonly #rows: string[] = [];
  #bytes = 0;
  /** The highest hop count among the rows, or -1 if they are events already. */
  #hops = -1;
  #lastStamp = 0;
  #trimmedAt = -Infinity;
  readonly #agentsListen: boolean;

  constructor(
    private readonly table: Table,
    private readonly partition: PartitionServices,
  ) {
    const patterns = [...partition.env.agents.values()].flatMap(({ definition }) => definition.subscribe);
    this.#agentsListen = patterns.some((pattern) =>
      AUDIT_KINDS.some((kind) => covers(pattern.split('.'), [RUNTIME_TOKEN, 'audit', kind])),
    );
  }

  addNote(entry: AuditEntry, from: Traced & { hops: number }, time = this.partition.env.time): void {
    const record = { id: this.partition.orderedId(), time: rfc3339(time), ...entry };
    const fields = Object.entries({ ...record, reason: shortReason(entry.reason), traceId: traceIdOf(from.trace) });
    const row = encodeValue(Object.fromEntries(fields.filter(([, value]) => value !== undefined)), 'audit record');
    this.#add(row, from, time);
  }

  /** To be called once the act can no longer be refused, so that both are in one commit. */
  addAct({ act, caller, agent = '', key = '', input }: Act, time?: number): void {
    this.addNote({ kind: 'operation', outcome: act, agent, key, input, caller }, { hops: 0 }, time);
  }

  /** Given every act of the release log, in order, it adds those that it has not had before. */
  addReleaseActs(acts: readonly EarlierAct[]): void {
    const { env, meta } = this.partition;
    for (const act of acts.slice(meta.releaseActs ?? 0)) {
      this.addAct(act, Math.min(act.at, env.time));
      meta.releaseActs = (meta.releaseActs ?? 0) + 1;
    }
  }

  addSteps(call: CallRecord, entries: readonly string[]): void {
    if (this.partition.purges.since(call)) return;
    const id = this.partition.orderedId(entries.length);
    this.#add(stepRow(id, rfc3339(this.partition.env.time), call, entries), call);
  }

  /** Completes a note made by the turn that began a trace. The host creates that trace's id only after the commit. */
  setTraceId(id: string, traceId: string): void {
    const [key, block] = blockWith(this.table, id) ?? [];
    const complete = (row: string) =>
      row.startsWith(`{"id":"${id}"`) ? `${row.slice(0, -1)},"traceId":"${traceId}"}` : row;
    if (key) this.table.put(key, block!.split(NEXT_ROW).map(complete).join(NEXT_ROW));
  }

  /** Puts the new records in the table, and their announcement in the outbox. */
  endBlock(): void {
    if (this.#rows.length === 0) return;
    const [key, text] = [this.partition.idOf(this.#lastStamp), this.#rows.splice(0).join(NEXT_ROW)];
    this.#bytes = 0;
    this.table.put(key, text);
    if (this.#hops >= 0) this.partition.outbox.add({ kind: 'audit', key, text, hops: this.#hops });
  }

  /** The text of a block, for an announcement that is read from the store. */
  blockAt(key: string): string {
    return this.table.get(key) ?? '';
  }

  /** Removes the blocks whose records are all past their retention, unless the outbox has yet to announce them. */
  trim(): void {
    const { time, settings } = this.partition.env;
    if (time < this.#trimmedAt + TRIM_EVERY_MS || this.partition.outbox.behind) return;
    const needed = this.partition.outbox.firstAuditKey;
    const keepFrom = idAt(time - settings.auditRetentionMs);
    const ids: string[] = [];
    let bytes = 0;
    for (const [id, block] of this.table.ordered()) {
      if (id >= keepFrom || id >= needed || bytes >= TRIM_AT_ONCE_BYTES) break;
      ids.push(id);
      bytes += block.length;
    }
    for (const id of ids) this.table.delete(id);
    this.#trimmedAt = bytes < TRIM_AT_ONCE_BYTES ? time : -Infinity;
  }

  #add(row: string, { trace, span, hops }: Traced & { hops: number }, time = this.partition.env.time): void {
    const { env, meta, outbox } = this.partition;
    // An event that goes to an actor needs a number of its own, and one in a trace needs its place there. Any other is
    // made by the host, from the block, and only if somebody listens.
    const atOnce = this.#agentsListen || trace !== undefined || span !== undefined;
    if (atOnce !== this.#hops < 0) this.endBlock();
    if (atOnce) for (const event of auditEvents(row, env.settings.name, hops)) outbox.add({ ...event, trace, span });
    this.#hops = atOnce ? -1 : Math.max(hops, this.#rows.length > 0 ? this.#hops : 0);
    this.#rows.push(row);
    this.#lastStamp = meta.stamp;
    this.#bytes += row.length;
    if (this.#bytes >= BLOCK_BYTES) this.endBlock();
    const leadMs = Math.floor(meta.stamp / 1000) - Math.floor(time);
    if (leadMs > (meta.auditLeadMs ?? 0)) meta.auditLeadMs = leadMs;
  }
}

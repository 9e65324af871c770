import type { AuditEntry, AuditRecord } from '../actor/audit-record.js';
import type { Environment } from '../actor/environment.js';
import type { Traced } from '../actor/mail.js';
import { announcement } from '../actor/outputs.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import { traceIdOf } from '../telemetry/trace-context.js';
import { idAt, timeOfId } from './audit-search.js';
import type { Outbox } from './outbox.js';

const MAX_REASON_LENGTH = 2048;
const TRIM_EVERY_MS = 3_600_000;
const TRIM_AT_ONCE = 20_000;

/** One partition's audit trail. */
export class Audit {
  #trimmedAt = -Infinity;

  constructor(
    private readonly table: Table,
    private readonly env: Environment,
    private readonly outbox: Outbox,
    private readonly meta: { auditLeadMs?: number },
    private readonly newId: () => string,
  ) {}

  add(entry: AuditEntry, { trace, span, hops }: Traced & { hops: number }): void {
    const id = this.newId();
    const time = new Date(this.env.time).toISOString();
    const reason = entry.reason?.slice(0, MAX_REASON_LENGTH);
    const fields = Object.entries({ id, time, ...entry, reason, traceId: traceIdOf(trace) });
    const text = encodeValue(Object.fromEntries(fields.filter(([, value]) => value !== undefined)), 'audit record');
    this.table.put(id, text);
    const leadMs = timeOfId(id) - Math.floor(this.env.time);
    if (leadMs > (this.meta.auditLeadMs ?? 0)) this.meta.auditLeadMs = leadMs;
    const about = `${entry.agent}/${entry.key}`;
    this.outbox.add({ ...announcement(this.env, `audit.${entry.kind}`, about, JSON.parse(text), hops), trace, span });
  }

  /** Completes a record made by the turn that began a trace. The host creates that trace's id only after the commit. */
  setTraceId(id: string, traceId: string): void {
    const text = this.table.get(id);
    if (text) this.table.put(id, encodeValue({ ...decodeValue<AuditRecord>(text), traceId }, 'audit record'));
  }

  /** Removes records that are past their retention. */
  trim(): void {
    const { time, settings } = this.env;
    if (time < this.#trimmedAt + TRIM_EVERY_MS) return;
    const keepFrom = idAt(time - settings.auditRetentionMs);
    const ids: string[] = [];
    for (const [id] of this.table.ordered()) if (id >= keepFrom || ids.push(id) >= TRIM_AT_ONCE) break;
    for (const id of ids) this.table.delete(id);
    this.#trimmedAt = ids.length < TRIM_AT_ONCE ? time : -Infinity;
  }
}

import type { Output, Traced } from '../../actor/mail.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { partitionOfId } from '../../partition/meta.js';
import type { Commands } from '../../shard/host/commands.js';
import type { CommittedGroup } from '../../shard/messages.js';
import { type ApprovalSpan, callAttributes, type Telemetry } from '../../telemetry/telemetry.js';
import { isSampled, traceIdOf, withTraceAttributes } from '../../telemetry/trace-context.js';

/** Records the spans of a group's turns, and makes each the parent of the calls and outputs that its turn made. */
export function recordSpans(telemetry: Telemetry, { spans, blocks, calls }: CommittedGroup, commands: Commands): void {
  if (telemetry.traceRatio === undefined) return;
  const traces = new Map<string, string | undefined>();
  for (const span of spans) {
    if ('call' in span) {
      recordApproval(telemetry, span);
      continue;
    }
    const trace = telemetry.turn(span);
    traces.set(span.ref, trace);
    for (const fields of span.logged) fields.traceId = traceIdOf(trace);
  }
  const adopt = (item: Traced): void => {
    if (item.span !== undefined) item.trace = traces.get(item.span) ?? item.trace;
  };
  calls.forEach(adopt);
  for (const { outputs } of blocks) {
    for (const output of outputs) {
      const begins = output.trace === undefined;
      adopt(output);
      if (output.kind !== 'event' || output.trace === undefined) continue;
      if (begins && output.subject === `${RUNTIME_TOKEN}.audit.note`) traceNote(output, commands);
      if (isSampled(output.trace)) output.json = withTraceAttributes(output.json, output.trace);
    }
  }
}

function recordApproval(telemetry: Telemetry, { call, parent, startMs, outcome, approver }: ApprovalSpan): void {
  telemetry
    .span(`approval ${call.tool}`, parent, callAttributes(call), startMs)
    .end({ 'callboard.approval.outcome': outcome, 'callboard.approver': approver });
}

function traceNote(output: Output & { kind: 'event' }, commands: Commands): void {
  const event = JSON.parse(output.json);
  const { id } = event.data;
  const traceId = traceIdOf(output.trace)!;
  output.json = JSON.stringify({ ...event, data: { ...event.data, traceId } });
  // The command fails only when the system stops. The audit record then stays without a trace id.
  commands.run(partitionOfId(id), { op: 'traceAudit', id, traceId }).catch(() => {});
}

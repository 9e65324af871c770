import { entryText } from '../actor/audit-record.js';
import { errorOf, STATE_LEFT, type StepOutcome } from '../actor/call-record.js';
import { describeThrown } from '../actor/thrown.js';
import type { ToolDefinition } from '../agent/define-tool.js';
import { decodeValue, nameOfRef } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { callAttributes, noSpan, type Span } from '../telemetry/telemetry.js';
import { traceIdOf } from '../telemetry/trace-context.js';
import { mayRetry } from './retries.js';
import type { Attempt, Run } from './run-tool.js';
import { contextOf, type StartedCall } from './tool-context.js';

// What happens to a call once its start is committed, and its consent is fresh.

const NO_OUTPUT = encodeValue(undefined, '');
const SUCCEEDED = entryText({ kind: 'result', outcome: 'succeeded' });
const UNTRACED = noSpan(undefined);

export function spanOf({ call, gate }: StartedCall): Span {
  if (call.trace === undefined) return UNTRACED;
  const attributes = { ...callAttributes(call), 'callboard.call.attempt': call.attempts };
  return gate.settings.telemetry.span(`execute_tool ${call.tool}`, call.trace, attributes);
}

/** Calls the tool's code. */
export function invoke(
  gateCall: StartedCall,
  tool: ToolDefinition,
  run: Run,
  span: Span,
  consentUntil: number,
): unknown {
  const context = contextOf(gateCall, run, span);
  const { call, gate } = gateCall;
  const work = () => gate.settings.run(tool, decodeValue(gateCall.steps.input), context, consentUntil);
  const chat = call.chosen && gate.settings.tools.chatHooks.get(call.agent);
  if (chat && tool.name !== chat.stepTool)
    return span.within(() => chat.runTool(work, tool, context, call.conversation?.messageId));
  if (chat) context.actor = gate.store.actorOf(call);
  if (tool.input !== undefined) return span.within(work);
  const { link } = gateCall;
  context.hosting = link.host(run.signal);
  const running = (async () => span.within(work))();
  if (tool.lasting) link.beginLasting();
  return Promise.race([link.channel!.broken.promise, running, link.closed.promise]);
}

/** Commits what came of a run, after `entries`. If the call is to be retried, its phase is then `ready`. */
export function report(
  gateCall: StartedCall,
  run: Run,
  result: Attempt,
  span: Span,
  entries: string[],
): Promise<StepOutcome> {
  const { call, steps, gate } = gateCall;
  const { clock, logger, telemetry } = gate.settings;
  const { id: callId, agent, key, tool, attempts: attempt } = call;
  const { trace } = span;
  if (steps.tool!.lasting && (steps.aborted || gateCall.link.closing) && 'output' in result) {
    span.end();
    return stopped(gateCall);
  }
  if (telemetry.measures)
    telemetry.callEnded(agent, tool, 'output' in result ? 'succeeded' : result.code, clock.now() - run.startedAt);
  if ('output' in result) {
    span.end();
    return steps.commit({ to: 'done', output: result.output, trace }, [...entries, SUCCEEDED], true);
  }
  const { code, thrown } = result;
  const cause = thrown && steps.secrets.causeOf(thrown.error);
  const reason = cause?.message ?? steps.secrets.scrub(result.message).slice(0, 4096);
  span.end({ 'error.type': code }, reason);
  if (!steps.aborted)
    logger.warn({ agent, key, tool, callId, code, reason, cause, traceId: traceIdOf(trace) }, 'a tool failed');
  if (!steps.aborted && result.mayRetry && mayRetry(steps.tool!, call, clock.now())) {
    const retrying = entryText({ kind: 'result', outcome: 'retrying', reason, attempt, cause });
    return steps.commit({ to: 'ready' }, [...entries, retrying], true);
  }
  const error = errorOf(call, false, code, reason, cause);
  const asThrown = steps.tool!.throwsAsIs && thrown ? describeThrown(thrown.error) : undefined;
  const failed = entryText({ kind: 'result', outcome: code, reason, cause });
  return steps.commit({ to: 'failed', error, trace, thrown: asThrown }, [...entries, failed], true);
}

/** In shadow mode nothing is run. A callback takes its events and says nothing, until it is stopped. */
export async function pretend(gateCall: StartedCall, tool: ToolDefinition): Promise<StepOutcome> {
  if (!tool.lasting)
    return gateCall.steps.commit({ to: 'done', output: NO_OUTPUT }, [
      entryText({ kind: 'result', outcome: 'shadowed' }),
    ]);
  const { link } = gateCall;
  link.open().listen(() => {}, nameOfRef);
  link.beginLasting();
  await link.closed.promise;
  return stopped(gateCall);
}

/** Ends a callback or observable that its actor has stopped. */
function stopped({ steps }: StartedCall): Promise<StepOutcome> {
  const entry = entryText({ kind: 'result', outcome: 'cancelled', reason: STATE_LEFT });
  return steps.commit({ to: 'done', output: NO_OUTPUT }, [entry]);
}

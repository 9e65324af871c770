import type { CallNotice } from '../actor/call-record.js';
import { checkType } from '../actor/start.js';
import { checkNoPayloadBeside, type PlainEvent, toEnvelope } from '../agent/plain.js';
import { messageOf } from '../base/errors.js';
import type { EventInput } from '../event/cloud-event.js';
import { completeEvent } from '../event/complete.js';
import { validateEvent } from '../event/validate.js';
import { MODEL_METER, type ModelMeter, modelMeter } from '../telemetry/model-meter.js';
import type { Span } from '../telemetry/telemetry.js';
import type { CallLink } from './call-link.js';
import type { GateParts } from './gate-parts.js';
import type { Run, RunContext } from './run-tool.js';
import type { StepWriter } from './step-writer.js';

/** A call whose start is committed. */
export interface StartedCall {
  readonly call: CallNotice;
  readonly steps: StepWriter;
  readonly link: CallLink;
  readonly gate: GateParts;
}

const RUN = Symbol('run');

// The getter is the context's own, so that a copy of the context has the signal. All contexts share the function: a new
// one for each would give each a hidden class of its own, in the old generation of the heap.
const SIGNAL = {
  enumerable: true,
  get(this: { [RUN]: Run }): AbortSignal {
    return this[RUN].signal;
  },
};

/** What a tool is given for one attempt. After the attempt, `send` and `progress` do nothing. */
export function contextOf(gateCall: StartedCall, run: Run, span: Span): RunContext {
  const { call, steps } = gateCall;
  const { settings, store } = gateCall.gate;
  const { id: callId, agent, key, tool, caller } = call;
  const { logger, services, tools, telemetry } = settings;
  let sent = 0;
  const context: Omit<RunContext, 'signal'> & { [RUN]: Run; [MODEL_METER]: ModelMeter | undefined } = {
    callId,
    [RUN]: run,
    [MODEL_METER]: modelMeter(telemetry, span, agent),
    services,
    agent,
    key,
    caller,
    attempt: call.attempts,
    logger,
    enabledTools: tools.enabledNames(agent),
    send(event) {
      if (run.ended || steps.aborted) return;
      const channel = gateCall.link.channel ?? gateCall.link.open();
      channel.mail(() => {
        const given = tools.isPlain(agent) ? toEnvelope(event as PlainEvent) : (event as EventInput);
        const defaults = {
          id: () => `${callId}-${call.attempts}-${++sent}`,
          source: `/tools/${encodeURIComponent(tool)}`,
        };
        return checkType(validateEvent(checkNoPayloadBeside(completeEvent(given, defaults))));
      });
      if (channel.problem) run.fail(channel.problem);
    },
    progress(data) {
      try {
        if (!run.ended && !steps.aborted) store.progress(call, data);
      } catch (error) {
        // It is called from listeners, where an exception would end the process.
        logger.warn({ agent, key, tool, callId, reason: messageOf(error) }, "a tool's progress was dropped");
      }
    },
  };
  return Object.defineProperty(context, 'signal', SIGNAL) as typeof context & RunContext;
}

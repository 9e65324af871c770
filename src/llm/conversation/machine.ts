import { type AnyActorLogic, type AnyStateMachine, createMachine, enqueueActions, log } from 'xstate';
import { now, reply } from '../../agent/actions.js';
import { APPROVAL_PENDING, type Approval } from '../../agent/approval.js';
import { ask } from '../../agent/ask.js';
import type { ToolError } from '../../agent/call-error.js';
import { callTool } from '../../agent/define-tool.js';
import { abandon, accept, begin, callIn, endCall, endQueued, gather, takeStep } from './changes.js';
import { CONVERSATION_UPDATED } from './events.js';
import type { HistorySettings } from './history.js';
import { MAX_CALLS_AT_ONCE, MAX_CALLS_PER_STEP, MAX_ID_LENGTH, MAX_QUEUED_MS } from './limits.js';
import { type Conversation, digestOf, type QueuedMessage, replyTo } from './record.js';
import { type StepOutput, stepInput } from './step.js';

/** The fields of all the events that the machine takes. Each has those of its type. */
interface Incoming {
  type: string;
  id: string;
  data: { id?: string; text: string } & Omit<Approval, 'id'>;
  output: unknown;
  error: ToolError;
}

type Args = { context: Conversation; event: Incoming };

export interface MachineSettings {
  agent: string;
  /** The tool that asks the model. */
  step: AnyActorLogic;
  /** The names of the tools whose output is an ask for the conversation to make. */
  actorTools: readonly string[];
  history: HistorySettings;
  forgetAfterMs: number;
  failureMessage: string;
}

const YEAR_MS = 365 * 24 * 3_600_000;

const actions = enqueueActions<
  Conversation,
  Incoming,
  undefined,
  Incoming,
  never,
  never,
  never,
  never,
  { type: string; data: object }
>;

/**
 * The model loop. Each step of the model and each tool call is an invoke, and so is committed before it runs and when
 * it ends. The states' names are stored: a change to them needs a migration.
 */
export function conversationMachine(settings: MachineSettings): AnyStateMachine {
  const { agent, step, actorTools, history, forgetAfterMs, failureMessage } = settings;
  const update = ({ key }: Conversation, id: string, status: string) => ({
    type: CONVERSATION_UPDATED,
    data: { agent, key, id, status },
  });
  const failed = (code: string) => ({ status: 'failed', code, text: failureMessage }) as const;
  const isStale = (message: QueuedMessage): boolean => now() - message.arrivedAt > MAX_QUEUED_MS;

  /** Applies a change, and announces the messages that it ends. */
  const change = (apply: (conversation: Conversation, event: Incoming) => Conversation) =>
    actions(({ context, event, enqueue }) => {
      const next = apply(context, event);
      enqueue.assign(() => next);
      const added =
        next.replies === context.replies ? [] : next.replies.filter((each) => !context.replies.includes(each));
      for (const { reply } of added) enqueue.emit(update(context, reply.id, reply.status));
    });

  // A reply can take longer than an ask may wait, so each ask gets a receipt at once.
  const receive = actions(({ context, event, enqueue }) => {
    const id = event.data.id ?? (event.id.length <= MAX_ID_LENGTH ? event.id : digestOf(event.id));
    const next = accept(context, { ...event.data, id, digest: digestOf(event.data.text), arrivedAt: now() });
    if (typeof next === 'string') {
      enqueue.emit(update(context, id, 'refused'));
      enqueue(log(`refused the message ${JSON.stringify(id)}: ${next}`));
    } else enqueue.assign(() => next);
    enqueue(reply(typeof next === 'string' ? { id, refused: next } : replyTo(next, id)));
  });

  const names = ({ data }: Incoming, message: QueuedMessage | null): boolean =>
    message !== null && (data.id ?? message.id) === message.id;
  const cancelQueued = change((context, event) =>
    endQueued(context, (message) => names(event, message), { status: 'cancelled' }),
  );

  const noteApproval = actions(({ context, event, enqueue }) => {
    const current = context.current!;
    const { id = '', tool, input, reason, expiresAt } = event.data;
    const approvals = [...current.approvals, { id, tool, input, reason, expiresAt }].slice(-MAX_CALLS_PER_STEP);
    enqueue.assign({ current: { ...current, approvals } });
    enqueue.emit(update(context, current.id, 'waiting'));
  });

  // XState has no invoke for each item of a list, so the calls of a step share a fixed number of parallel regions.
  function lane(index: number): object {
    const callOf = ({ context }: Args) => callIn(context, index);
    const onDone = {
      target: 'choosing',
      actions: change((context, { output }) => endCall(context, index, { output })),
    };
    const onError = { target: 'choosing', actions: change((context, { error }) => endCall(context, index, { error })) };
    const isAsk = (args: Args): boolean => actorTools.includes(callOf(args)!.tool) && args.event.output !== undefined;
    const input = (args: Args) => ({ tool: callOf(args)!.tool, input: callOf(args)!.input });
    return {
      initial: 'choosing',
      states: {
        choosing: { always: [{ guard: (args: Args) => callOf(args) !== undefined, target: 'calling' }, 'done'] },
        calling: {
          invoke: {
            id: `call${index}`,
            src: 'callTool',
            input,
            onDone: [{ guard: isAsk, target: 'asking' }, onDone],
            onError,
          },
        },
        asking: {
          invoke: { id: `ask${index}`, src: 'ask', input: ({ event }: Args) => event.output, onDone, onError },
        },
        done: { type: 'final' },
      },
    };
  }

  const stepped = change((context, { output }) => takeStep(context, output as StepOutput, history));
  const config = {
    id: 'conversation',
    context: ({ input: { key } }: { input: { key: string } }): Conversation => ({
      key,
      history: [],
      toolResults: [],
      state: {},
      queue: [],
      current: null,
      replies: [],
      ended: [],
    }),
    initial: 'idle',
    on: {
      'conversation.message': { actions: receive },
      'conversation.cancel': [
        {
          guard: ({ context, event }: Args) => names(event, context.current),
          target: '.between',
          actions: [change((context) => abandon(context, { status: 'cancelled' })), cancelQueued, reply(null)],
        },
        { actions: [cancelQueued, reply(null)] },
      ],
    },
    states: {
      idle: {
        entry: change((context) => endQueued(context, isStale, failed('EXPIRED'))),
        always: { guard: ({ context }: Args) => context.queue.length > 0, target: 'thinking', actions: change(begin) },
        after: { forgetting: { guard: () => forgetAfterMs < Infinity, target: 'forgotten' } },
      },
      forgotten: { type: 'final' },
      thinking: {
        on: { [APPROVAL_PENDING]: { actions: noteApproval } },
        invoke: {
          id: 'step',
          src: 'step',
          input: ({ context }: Args) => stepInput(context),
          onDone: [
            // In shadow mode and under `replay`, a call succeeds with no output.
            {
              guard: ({ event }: Args) => !event.output,
              target: 'between',
              actions: change((context) => abandon(context, failed('SHADOWED'))),
            },
            {
              guard: ({ event }: Args) => (event.output as StepOutput).ending !== undefined,
              target: 'between',
              actions: stepped,
            },
            { target: 'acting', actions: stepped },
          ],
          onError: {
            target: 'between',
            actions: [
              log(
                ({ event: { error } }: Args) => `the call of ${error.tool} failed with ${error.code}: ${error.message}`,
              ),
              change((context, { error }) => abandon(context, failed(error.code))),
            ],
          },
        },
      },
      acting: {
        type: 'parallel',
        states: Object.fromEntries(
          Array.from({ length: MAX_CALLS_AT_ONCE }, (_, index) => [`lane${index}`, lane(index)]),
        ),
        on: { [APPROVAL_PENDING]: { actions: noteApproval } },
        onDone: { target: 'thinking', actions: change(gather) },
      },
      // A timer begins the hop count again, which a queue that never empties would otherwise exhaust.
      between: {
        always: { guard: ({ context }: Args) => context.queue.length === 0, target: 'idle' },
        after: { 0: 'idle' },
      },
    },
  };
  // With `Infinity` the timer stays, to no effect, so that a change of the setting orphans no stored timer.
  const forgetting = forgetAfterMs < Infinity ? forgetAfterMs : YEAR_MS;
  // XState cannot infer the events of generated regions, so `Incoming` stands for them all.
  return createMachine(config as never, { actors: { step, callTool, ask }, delays: { forgetting } });
}

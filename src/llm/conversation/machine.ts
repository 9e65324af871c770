import { type AnyStateMachine, createMachine, enqueueActions, log } from 'xstate';
import { APPROVAL_GRANTED, APPROVAL_PENDING, type ApprovalPendingData } from '../../agent/approval.js';
import { ask } from '../../agent/ask.js';
import type { ToolError } from '../../agent/call-error.js';
import { callTool } from '../../agent/define-tool.js';
import type { StepOutput } from '../step/step-output.js';
import { endCall, pendingOf, setWaits, startCall } from './calls.js';
import { takeOutput, takeReport } from './delegation.js';
import type { DataOf } from './events.js';
import { receive, storePiece, takeTask } from './intake.js';
import { abandon, advance, fail, NEXT, review, takeStep, think } from './loop.js';
import { type Admission, OVER_QUOTA, PERIOD_OVER, settle, takeCharge } from './quota.js';
import { type Conversation, newConversation, type OpenCall, type OpenMessage, type PendingApproval } from './record.js';
import type { ConversationSettings } from './settings.js';
import { ConversationTurn, type Effects } from './turn.js';

type Handler<Event> = (turn: ConversationTurn, event: Event, warn: (text: string) => void) => void;
type Carrying<Data> = { id: string; data: Data };

/** The message that a child works for, and the call that it makes. With none, it asks the model or the quota. */
function ownerOf({ open }: Conversation, child: string): [OpenMessage, OpenCall | undefined] | [] {
  for (const message of open) {
    const call = message.calls.find((each) => each.child === child);
    if (call || (message.child && message.child === child)) return [message, call];
  }
  return [];
}

/** The same for a child that has ended, which is then let go. */
function takeChild(turn: ConversationTurn, child: string): ReturnType<typeof ownerOf> {
  const [open, call] = ownerOf(turn.conversation, child);
  turn.effects.stopChild(child);
  if (!open) return [];
  if (!call) {
    open.child = undefined;
    delete turn.edit(open).waits.step;
  }
  return [open, call];
}

const childDone: Handler<{ actorId: string; output: unknown }> = (turn, { actorId, output }) => {
  const [open, call] = takeChild(turn, actorId);
  if (!open) return;
  if (call) {
    takeOutput(turn, open, call, output);
    review(turn, open);
  } else if (open.phase === 'admitting') admitted(turn, open, output as Admission);
  // In shadow mode and under `replay`, a call succeeds with no output.
  else if (!output) fail(turn, open, 'SHADOWED');
  else takeStep(turn, open, output as StepOutput);
};

function admitted(turn: ConversationTurn, open: OpenMessage, admission: Admission): void {
  if (admission) {
    open.account!.tokensLeft = admission.tokensLeft;
    think(turn, open);
  } else abandon(turn, open, { ...OVER_QUOTA, text: turn.settings.texts.quota });
}

const childFailed: Handler<{ actorId: string; error: ToolError }> = (turn, { actorId, error }, warn) => {
  const [open, call] = takeChild(turn, actorId);
  if (!open) return;
  if (call) {
    endCall(turn, open, call, { error });
    review(turn, open);
  } else {
    warn(`the call of ${error.tool} failed with ${error.code}: ${error.message}`);
    fail(turn, open, error.code);
  }
};

function noteWaits(turn: ConversationTurn, child: string, approvals: PendingApproval[]): void {
  const [open, call] = ownerOf(turn.conversation, child);
  if (!open) return;
  setWaits(turn, open, call, approvals);
  review(turn, open);
}

/** With no id, every message. The queued ones go first, so that none begins meanwhile. */
function cancel(turn: ConversationTurn, id?: string): void {
  const named = turn.conversation.open.filter((open) => id === undefined || turn.exchange(open).id === id);
  for (const open of named.reverse()) abandon(turn, open, { status: 'cancelled' });
}

/** Takes up what a migration found under way. */
function resume(turn: ConversationTurn): void {
  const open = turn.openOf(turn.conversation.active);
  if (open?.phase !== 'acting') {
    advance(turn, 'any');
    return;
  }
  turn.scope.actFor(open.principal);
  for (const { unstarted, ...call } of open.calls.splice(0)) {
    if (unstarted) startCall(turn, open, call, unstarted);
    else open.calls.push(call);
  }
  review(turn, open);
}

const HANDLERS = {
  'conversation.message': (turn, event: Carrying<DataOf<'conversation.message'>>, warn) => {
    const receipt = receive(turn, event);
    if ('refused' in receipt) warn(`refused the message ${JSON.stringify(receipt.id)}: ${receipt.refused}`);
    turn.scope.reply(receipt);
  },
  'conversation.cancel': (turn, { data }: Carrying<DataOf<'conversation.cancel'>>) => {
    cancel(turn, data.id);
    turn.scope.reply(null);
  },
  'conversation.delete': (turn) => {
    cancel(turn);
    turn.conversation.gone = true;
    turn.scope.reply(null);
  },
  'conversation.file': (turn, { data }: Carrying<DataOf<'conversation.file'>>) => {
    const stored = storePiece(turn, data);
    if (turn.scope.asker()) turn.scope.reply(stored);
  },
  'conversation.charge': (turn, { data }: Carrying<DataOf<'conversation.charge'>>) =>
    turn.scope.reply(takeCharge(turn, data)),
  'conversation.spent': (turn, { data }: Carrying<DataOf<'conversation.spent'>>) => {
    const open = turn.conversation.open.find((each) => turn.exchange(each).id === data.id);
    if (open) settle(turn, open, data.usage);
  },
  'conversation.delegate': takeTask,
  'conversation.report': (turn, { data }: Carrying<DataOf<'conversation.report'>>) => {
    const [open, call] = ownerOf(turn.conversation, data.child);
    if (!open || !call?.delegate) return;
    takeReport(turn, open, call, data);
    review(turn, open);
  },
  [APPROVAL_PENDING]: (turn, { data }: Carrying<ApprovalPendingData>) =>
    noteWaits(turn, data.invokeId, [pendingOf(data)]),
  [APPROVAL_GRANTED]: (turn, { data }: Carrying<{ invokeId: string }>) => noteWaits(turn, data.invokeId, []),
  [NEXT]: (turn) => advance(turn, 'any'),
  'xstate.done.actor.*': childDone,
  'xstate.error.actor.*': childFailed,
} satisfies Record<string, Handler<never>>;

/** A conversation, or the account of a caller's quota. The states' names are stored: a change to them needs a migration. */
export function conversationMachine(settings: ConversationSettings): AnyStateMachine {
  const actionOf = (handler: Handler<never>) =>
    enqueueActions(({ context, event, enqueue }) => {
      const turn = new ConversationTurn(settings, context as Conversation, enqueue as unknown as Effects);
      handler(turn, event as never, (text) => enqueue(log(text)));
      turn.end();
      enqueue.assign(() => turn.conversation);
    });
  const when = (guard: (context: Conversation) => unknown, target: string) => ({
    guard: ({ context }: { context: Conversation }) => Boolean(guard(context)),
    target,
  });
  const deleted = when(({ gone }) => gone, 'forgotten');
  const waking = [deleted, when(({ open }) => open.length, 'busy'), when(({ account }) => account, 'counting')];
  // A conversation rests in `kept` if it is never to be forgotten, and otherwise in `idle`. The other state leaves at once, so
  // a deploy that changes the setting moves the stored conversations, which stops or starts their timers.
  const keeps = settings.forgetAfterMs === Infinity;
  const config = {
    id: 'conversation',
    context: ({ input }: { input: { key: string } }) => newConversation(input.key),
    initial: 'idle',
    on: Object.fromEntries(Object.entries(HANDLERS).map(([type, handler]) => [type, { actions: actionOf(handler) }])),
    states: {
      idle: {
        always: keeps ? 'kept' : waking,
        after: { forgetting: { guard: () => !keeps, target: 'forgotten' } },
      },
      kept: { always: keeps ? waking : 'idle' },
      busy: { always: [deleted, when(({ open }) => open.length === 0, 'idle')] },
      migrated: { always: deleted, after: { 0: { target: 'busy', actions: actionOf(resume) } } },
      counting: { always: deleted, on: { [PERIOD_OVER]: 'forgotten' } },
      forgotten: { type: 'final' },
    },
  };
  // With `Infinity` the timer stays, to no effect, so that a change of the setting orphans no stored timer.
  const forgetting = keeps ? 0 : settings.forgetAfterMs;
  return createMachine(config as never, { actors: { callTool, ask }, delays: { forgetting } });
}

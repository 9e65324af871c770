// A decision is a child machine, so that it can read the state of its parent and send it an event within one turn.
//
//   starting  The parent may be in mid-transition, and would show its old state. An event to itself waits that out.
//   asking    The gated call runs. Its pick is put to the guards of the parent, as that is by then.
//   checking  A pick that the parent would not take leads back to `asking`.
//   sent      The pick goes to the parent. If that leaves its state it stops this machine, and so gets no `onDone`.
//   done      The parent took the event and stayed.
import { type AnyActorLogic, assign, sendParent, sendTo, setup } from 'xstate';
import { type ToolError, toolError } from '../../agent/call-error.js';
import type { Tool } from '../../agent/define-tool.js';
import { toPlain } from '../../agent/plain.js';
import { currentTurn } from '../../agent/turn-scope.js';
import { quote } from '../../base/errors.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { parentMayTake, parentTakes } from '../../statechart/parent-takes.js';
import type { Budget } from '../spending.js';
import { callText, NOTHING_SPENT, whyNoMore } from './ask-until-valid.js';
import type { Choices, Picked } from './choices.js';
import type { DecisionInput, DecisionOutput } from './decision-tool.js';

interface Context extends DecisionInput {
  picked?: Picked;
}

export function decisionMachine(
  tool: Tool<DecisionInput, DecisionOutput>,
  choices: Choices,
  budget: Budget,
): AnyActorLogic {
  const { name } = tool.tool;

  // Plain data, like the gate's errors. A `CallboardError` would fail the turn, and not reach `onError`.
  const failure = (code: string, message: string, callId = ''): ToolError => ({
    ...toolError(code === 'NOTHING_ALLOWED' ? 'NOT_HANDLED' : 'TOOL_EXCEPTION', message, name, callId),
    cause: { code, message },
  });

  function allowedFor(self: object): string[] {
    const allowed = choices.types.filter((type) =>
      choices.hasData(type) ? parentMayTake(self, type) : parentTakes(self, { type }),
    );
    if (allowed.length > 0) return allowed;
    throw failure('NOTHING_ALLOWED', `the present state allows none of the events ${choices.types.join(', ')}.`);
  }

  function afterRefusal(context: Context, output: DecisionOutput): Partial<Context> {
    const { type, data, callId, answer = callText(type, { data }) } = output;
    const spent = output.spent ?? { ...context.spent, steps: context.spent.steps + 1 };
    const exceeded = whyNoMore(budget, spent, `the present state does not allow that ${quote(type)}`);
    if (exceeded) throw failure('BUDGET_EXCEEDED', exceeded, callId);
    return { spent, refused: [...context.refused, answer] };
  }

  function record({ type, data, reason, audited = { reason, data }, callId }: DecisionOutput): void {
    const note = { decision: type, reason: audited.reason, data: { tool: name, callId, data: audited.data } };
    currentTurn(name).recordDecision(note);
  }

  function eventOf({ type, data }: Picked): { type: string } {
    const event = data === undefined ? { type } : { type, data };
    return currentTurn(name).isPlain() ? toPlain(event as CloudEvent) : event;
  }

  return setup({
    types: {} as { context: Context; events: { type: 'next' }; input: unknown; output: Picked },
    actors: { model: tool },
    actions: { next: sendTo(({ self }) => self, { type: 'next' }) },
  }).createMachine({
    id: 'decision',
    context: ({ input }) => ({ input, allowed: [], refused: [], spent: NOTHING_SPENT }),
    output: ({ context }) => context.picked!,
    initial: 'starting',
    states: {
      starting: { entry: 'next', on: { next: 'asking' } },
      asking: {
        entry: assign(({ self }) => ({ allowed: allowedFor(self) })),
        invoke: {
          id: 'model',
          src: 'model',
          input: ({ context: { input, allowed, refused, spent } }) => ({ input, allowed, refused, spent }),
          onDone: {
            target: 'checking',
            actions: assign(({ context, event: { output }, self }) => {
              if (output === undefined) throw failure('NOT_ASKED', 'no model was asked, as in shadow mode.');
              const { type, data, reason } = output;
              const isOffered = context.allowed.includes(type) && choices.types.includes(type);
              if (!isOffered || !parentTakes(self, eventOf(output))) return afterRefusal(context, output);
              record(output);
              return { picked: { type, ...(data !== undefined && { data }), reason } };
            }),
          },
        },
      },
      checking: { always: [{ guard: ({ context }) => context.picked !== undefined, target: 'sent' }, 'asking'] },
      sent: { entry: [sendParent(({ context }) => eventOf(context.picked!)), 'next'], on: { next: 'done' } },
      done: { type: 'final' },
    },
  });
}

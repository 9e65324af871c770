// The model loop. Each step of the model and each tool call is a child, and so is committed before it runs and when it ends.
import { stepInput } from '../step/step-input.js';
import type { StepOutput } from '../step/step-output.js';
import { startCall, stopCalls } from './calls.js';
import { MAX_QUEUED_MS, MAX_WINDOW } from './limits.js';
import { replyToParent, reportToParent } from './parent.js';
import { askQuota, settle } from './quota.js';
import { type Ending, NAMES, type OpenMessage, resultsOf, type Step, type StepPlace } from './record.js';
import { forgetSecrets } from './secrets.js';
import { withContent } from './tool-content.js';
import type { ConversationTurn } from './turn.js';

/** The event that gives the next message its turn. */
export const NEXT = 'conversation.next';

/** With a step's own results, this many abandoned steps' fit its input. The model is told that earlier ones were left out. */
const MAX_UNCHECKED = 2;
const MAX_OVERTAKEN = 8;

/**
 * Begins whatever can begin. One message has the turn, until it is done or can only wait for a person.
 *
 * Only the message `own`, which this turn is about, begins at once. Another does after a timer, which makes its calls no
 * part of this message's trace, and begins the count of hops again: a queue that never empties would exhaust it.
 */
export function advance(turn: ConversationTurn, own: number | 'any'): void {
  const { conversation, effects, scope } = turn;
  const isParked = (open: OpenMessage): boolean => open.phase === 'acting' && turn.exchange(open).progress === 'parked';
  const active = turn.openOf(conversation.active);
  if (active && active.phase !== 'ready' && !isParked(active)) return;
  const running = conversation.open.filter((open) => !isParked(open));
  const next =
    (active?.phase === 'ready' ? active : running.find(({ phase }) => phase === 'ready')) ??
    (running.every(({ phase }) => phase === 'queued') ? running[0] : undefined);
  conversation.active = null;
  if (!next) return;
  if (own !== 'any' && own !== next.number) {
    effects.cancel(NEXT);
    effects.raise({ type: NEXT }, { delay: 0, id: NEXT });
    return;
  }
  if (next.phase === 'queued' && scope.now() - next.since > MAX_QUEUED_MS) {
    fail(turn, next, 'EXPIRED');
    return;
  }
  conversation.active = next.number;
  scope.actFor(next.principal);
  turn.edit(next).progress = 'working';
  if (!askQuota(turn, next)) think(turn, next);
}

export function think(turn: ConversationTurn, open: OpenMessage): void {
  const { conversation, settings, effects } = turn;
  const { id: messageId, number, steps } = turn.exchange(open);
  const own: StepPlace[] = steps > 0 && !turn.step(number, steps).checked ? [[number, steps]] : [];
  open.checking = [...conversation.unchecked.filter(([other]) => other !== number), ...own];
  open.phase = 'thinking';
  open.child = `step-${number}-${steps + 1}`;
  const input = stepInput(turn, open);
  const call = { tool: settings.stepTool, input, conversation: { messageId, injection: open.injection } };
  effects.spawnChild('callTool', { id: open.child, input: call });
}

export function takeStep(turn: ConversationTurn, open: OpenMessage, output: StepOutput): void {
  const { conversation, settings } = turn;
  const { number } = open;
  const { message, calls, ending, trimmed } = output;
  const exchange = turn.edit(open);
  markChecked(turn, open.checking!, output.results);
  conversation.state = output.state;
  settle(turn, open, output.spent);
  conversation.lastInputTokens = output.spent.inputTokens;
  if (ending?.status === 'blocked' && exchange.steps === 0 && !output.overQuota) {
    Object.assign(exchange, { text: '', files: undefined });
    finish(turn, open, { ...ending, steps: 1 });
    return;
  }
  if (exchange.steps === 0) exchange.text = output.messageText;
  if (output.suspected.length > 0) exchange.suspected = output.suspected;
  open.injection = output.injection;
  open.secrets ||= calls.some(({ secret }) => secret);
  const step: Step = { message, calls: calls.map(({ input, ...call }) => call) };
  turn.put(NAMES.step(number, ++exchange.steps), step);
  const stays = (other: number): boolean => !trimmed?.dropped.includes(other) || turn.openOf(other) !== undefined;
  const others = conversation.window.filter((other) => other !== number && stays(other));
  conversation.window = [...others, number].slice(-MAX_WINDOW.exchanges);
  if (trimmed) {
    turn.put(NAMES.summary, trimmed.summary);
    conversation.summarised = trimmed.summary !== undefined;
    conversation.summaryFindings = conversation.summarised ? output.injection : [];
  }
  if (ending) {
    finish(turn, open, ending.cut ? { ...ending, text: `${ending.text}\n\n${settings.texts.cut}` } : ending);
    return;
  }
  open.phase = 'acting';
  for (const [index, { input, result }] of calls.entries()) {
    const child = `call-${number}-${exchange.steps}-${index}`;
    if (!result) startCall(turn, open, { index, child }, { tool: message.toolCalls[index]!.tool, input });
  }
  review(turn, open);
}

/** `contents` has what middleware made of each result, or `null` if it left that as it was. */
function markChecked(turn: ConversationTurn, places: readonly StepPlace[], contents: readonly (string | null)[]): void {
  const { conversation } = turn;
  let at = 0;
  for (const [number, index] of places) {
    const step = turn.editStep({ number }, index);
    step.checked = true;
    for (const [call] of resultsOf(step)) {
      const content = contents[at++];
      if (content != null) step.calls[call]!.result = withContent(step.calls[call]!.result!, content);
    }
    conversation.unchecked = conversation.unchecked.filter(([other]) => other !== number);
  }
}

/** To be called when one of a message's calls has begun, ended, or begun or ceased to wait for a person. */
export function review(turn: ConversationTurn, open: OpenMessage): void {
  const exchange = turn.edit(open);
  if (open.phase === 'acting' && open.calls.length === 0) open.phase = 'ready';
  const waiting = open.phase === 'acting' ? open.calls.map(({ index }) => index) : ['step'];
  exchange.progress = waiting.every((call) => exchange.waits[call]?.length) ? 'parked' : 'working';
  reportToParent(turn, open);
  advance(turn, open.number);
}

export const fail = (turn: ConversationTurn, open: OpenMessage, code: string): void =>
  abandon(turn, open, { status: 'failed', code, text: turn.settings.texts.failure });

/** Ends a message before its answer. The results of calls that have ended are kept. A cancellation is not a result. */
export function abandon(turn: ConversationTurn, open: OpenMessage, ending: Ending): void {
  const { conversation } = turn;
  const exchange = turn.edit(open);
  const { number, steps } = exchange;
  stopCalls(turn, open);
  exchange.abandoned = steps > 0;
  if (steps > 0 && !turn.step(number, steps).checked) {
    const others = conversation.unchecked.filter(([other]) => other !== number);
    conversation.unchecked = [...others, [number, steps] as StepPlace].slice(-MAX_UNCHECKED);
  }
  finish(turn, open, ending);
}

function finish(turn: ConversationTurn, open: OpenMessage, ending: Ending): void {
  const { conversation } = turn;
  const exchange = turn.edit(open);
  const begun = open.phase !== 'queued' && { steps: exchange.steps, usage: open.usage };
  exchange.ending = { ...begun, ...ending };
  exchange.waits = {};
  conversation.open = conversation.open.filter((other) => other !== open);
  if (open.number < conversation.count && begun)
    conversation.overtaken = [
      ...conversation.overtaken,
      { number: open.number, endedAtCount: conversation.count },
    ].slice(-MAX_OVERTAKEN);
  const secrets = open.secrets ? forgetSecrets(turn, exchange) : [];
  turn.announce(exchange.id, ending.status);
  replyToParent(turn, open, secrets);
  advance(turn, open.number);
}

import { rfc3339 } from '../base/clock.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import { kindOf } from '../event/refusal.js';
import type { ChartEvent } from '../statechart/chart.js';
import type { Actor } from './actor.js';
import type { Environment } from './environment.js';
import type { History } from './history.js';
import type { Cause } from './mail.js';
import { redactLetter } from './redact-letter.js';
import type { RunningAgent } from './running-agent.js';
import type { TurnView } from './turn-view.js';

const MAX_DATA_BYTES = 16 * 1024;
const MAX_TEXT_LENGTH = 1024;

/** A turn that is under way, and the calls that its actor had before it. */
export interface Noted {
  view: TurnView;
  callsBefore: Actor['calls'];
}

/**
 * Tells what actors do with their events: to their history, to those who follow them, and to the debug log. An actor that
 * it `sees` is saved after each turn, so that no entry tells of a turn that is later undone.
 */
export class TurnLog {
  constructor(
    private readonly env: Environment,
    private readonly history: History,
  ) {}

  sees({ agent, id }: Actor): boolean {
    const { env } = this;
    return agent.definition.history > 0 || env.settings.logsTurns || (env.watchers.active && env.watchers.follow(id));
  }

  /**
   * To be called before the turn, in which the machine may change the event. One with a `verdict` against it has killed
   * a shard, perhaps in its decoder, so its data is not read.
   */
  begin(actor: Actor, event: ChartEvent, { caller }: Cause, verdict?: string): Noted {
    const from = actor.position?.value ?? actor.recorded?.value;
    const view: TurnView = {
      time: rfc3339(this.env.time),
      event: shown(actor.agent, verdict === undefined ? event : { type: event.type }),
      outcome: 'taken',
      ...(from !== undefined && { from, to: from }),
      calls: [],
      ...(caller !== undefined && { caller }),
    };
    return { view, callsBefore: actor.calls };
  }

  /** To be called when the turn has run, and before the actor is saved. */
  ran({ position, calls = [], requests = [] }: Actor, { view, callsBefore }: Noted): Noted {
    const before = new Set(callsBefore);
    const tools = new Map(requests.flatMap((each) => ('call' in each ? [[each.call.id, each.call.tool]] : [])));
    const begun = calls
      .filter((call) => !before.has(call))
      .map(({ id, src }) => ({ id, src, ...(tools.has(id) && { tool: tools.get(id)! }) }));
    return { view: { ...view, to: position!.value, calls: begun }, callsBefore };
  }

  end(actor: Actor, noted: Noted, outcome: TurnView['outcome'], reason?: string): void {
    const { agent, key, id } = actor;
    const { env } = this;
    const view = { ...noted.view, outcome, ...(reason !== undefined && { reason: reason.slice(0, MAX_TEXT_LENGTH) }) };
    const text = encodeValue(view, 'turn');
    // Nothing would ever remove the history of an actor that has no record.
    if (agent.definition.history > 0 && actor.recorded) this.history.add(id, text, agent.definition.history);
    if (env.watchers.active) env.watchers.turned(id, text);
    if (!env.settings.logsTurns) return;
    const { event, time, ...rest } = view;
    env.logTurn({ agent: agent.name, key, type: event.type, id: event.id, ...rest }, `event ${outcome}`);
  }

  /** For an event that gets no turn, or none yet. */
  note(actor: Actor, event: ChartEvent, cause: Cause, outcome: 'postponed' | 'refused', reason?: string): void {
    this.end(actor, this.begin(actor, event, cause), outcome, reason);
  }
}

/** A copy of the event, with its body decoded, and without its secrets. */
function shown(agent: RunningAgent, event: ChartEvent): TurnView['event'] {
  const { type, ...fields } = event;
  const { id, source } = event as CloudEvent;
  const isMail = 'specversion' in event && typeof id === 'string' && typeof source === 'string';
  const head = {
    type: (typeof type === 'string' ? type : kindOf(type)).slice(0, MAX_TEXT_LENGTH),
    ...(isMail && { id, source }),
  };
  try {
    const data = isMail ? agent.dataOf(event as CloudEvent) : fields;
    const text = encodeValue(data, 'data');
    if (data === undefined || text === '{}') return head;
    if (text.length > MAX_DATA_BYTES) return { ...head, omittedBytes: Buffer.byteLength(text) };
    // It must still fit the limit on nesting inside an entry, a page and an answer.
    encodeValue([[[[[[data]]]]]], 'data');
    const letter = { reason: '', event: { ...head, data: decodeValue(text) } as CloudEvent };
    if (agent.secrets) redactLetter(letter, agent.secrets);
    return letter.event;
  } catch {
    // Its body cannot be decoded, or its data cannot be stored.
    return head;
  }
}

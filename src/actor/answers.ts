import { toolError } from '../agent/call-error.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import type { Actor } from './actor.js';
import type { Environment } from './environment.js';
import { ANSWER, type Expiries } from './expiries.js';
import type { DeadLetterCode } from './failure.js';
import type { Outcome, Output, ReplyAddress } from './mail.js';
import { markOf, markText } from './mark.js';
import { replyOutput } from './outputs.js';

interface PartitionServices {
  env: Environment;
  outbox: { add(output: Output): void };
  actors: { save(actor: Actor): void };
}

/** What is kept for a repeatable ask: first the repeats that wait for its answer, and then the answer. */
type Kept = { at: number } & ({ waiting: ReplyAddress[] } | { outcome: Outcome });

/** The outcome of an ask that gets no reply. `code` is in the error's `cause`; `NOT_HANDLED` is also its own code. */
export function refusal(code: DeadLetterCode, message: string): Outcome {
  const error = toolError(code === 'NOT_HANDLED' ? code : 'TOOL_EXCEPTION', message, 'ask', '');
  return { error: { ...error, cause: { code, message } } };
}

/** Sends answers to asks. If the sender chose the event's id, the answer is kept for the duplicate window. */
export class Answers {
  readonly #openedAt: number;

  constructor(
    private readonly table: Table,
    private readonly expiries: Expiries,
    private readonly partition: PartitionServices,
  ) {
    this.#openedAt = partition.env.time;
  }

  /** To be called when an ask that may be repeated first arrives. */
  expect(actor: Actor, event: CloudEvent, to: ReplyAddress): void {
    to.keptAs = keyOf(actor, event, to);
    this.#put(to.keptAs, { at: this.partition.env.time, waiting: [] });
  }

  /** Gives a repeated ask the answer to the original, at once or as soon as there is one. */
  repeat(actor: Actor, event: CloudEvent, to: ReplyAddress, hops: number): void {
    const key = keyOf(actor, event, to);
    const kept = this.kept(key);
    const { time } = this.partition.env;
    if (kept === undefined) {
      const problem = 'the event repeats the `source` and `id` of an earlier one, to which no answer is kept';
      this.#send(to, refusal('CONFLICT', `${problem}. It was dropped.`), hops);
    } else if ('outcome' in kept) {
      this.#send(to, asRepeated(kept.outcome), hops);
    } else {
      this.#put(key, { at: time, waiting: [...kept.waiting.filter(({ until }) => until > time), to] });
      const open = actor.asks?.find(({ keptAs }) => keptAs === key);
      if (!open) return;
      open.until = Math.max(open.until, to.until);
      if (actor.journal === undefined) this.partition.actors.save(actor);
    }
  }

  give(to: ReplyAddress, outcome: Outcome, hops: number): void {
    this.#send(to, outcome, hops);
    this.keep(to, outcome, hops);
  }

  /** Stores the answer to a repeatable ask and sends it to waiting repeats. The caller answers the original. */
  keep({ keptAs }: ReplyAddress, outcome: Outcome, hops: number): void {
    if (keptAs === undefined) return;
    const kept = this.kept(keptAs);
    if (kept && 'waiting' in kept) for (const other of kept.waiting) this.#send(other, outcome, hops);
    this.#put(keptAs, { at: this.partition.env.time, outcome });
  }

  /**
   * Does a command's work unless it was already done under this id. Another process sends a command again if the answer
   * was lost. The repeat gets the same result, although the dead letter or approval that it names is gone.
   */
  once(id: string, work: () => unknown): unknown {
    const key = markText(markOf('', 'command', id));
    const kept = this.kept(key) as { outcome: { output: unknown } } | undefined;
    if (kept) return kept.outcome.output;
    const output = work();
    this.#put(key, { at: this.partition.env.time, outcome: { output } });
    return output;
  }

  expire(key: string): void {
    const { time, settings } = this.partition.env;
    const kept = this.kept(key);
    if (kept === undefined || kept.at + settings.duplicateWindowMs > time) return;
    // Downtime must not count against the window, so nothing expires until the partition has been open that long.
    const justOpened = this.#openedAt + settings.duplicateWindowMs > time;
    if (justOpened || ('waiting' in kept && kept.waiting.some(({ until }) => until > time))) this.#put(key, kept);
    else this.table.delete(key);
  }

  kept(key: string): Kept | undefined {
    const text = this.table.get(key);
    return text === undefined ? undefined : decodeValue<Kept>(text);
  }

  #send(to: ReplyAddress, outcome: Outcome, hops: number): void {
    this.partition.outbox.add(replyOutput(to, outcome, hops));
  }

  #put(key: string, kept: Kept): void {
    this.table.put(key, encodeValue(kept, 'the reply'));
    this.expiries.add(ANSWER, key);
  }
}

/** Says that an error is the stored answer to an earlier ask, because its cause may have been fixed since. */
function asRepeated(outcome: Outcome): Outcome {
  if (!('error' in outcome)) return outcome;
  const message = `this repeats the \`id\` of an earlier ask, and is not tried again. That one's answer: ${outcome.error.message}`;
  return { error: { ...outcome.error, message } };
}

/**
 * The key ends in the actor's id, so that an import can tell which partition the answer belongs to. An ask never finds
 * the answer to an `apply`, which has the actor's context.
 */
const keyOf = (actor: Actor, { signedBy = '', source, id }: CloudEvent, { applies }: ReplyAddress): string =>
  `${markText(markOf(actor.id, `${applies ? 'apply ' : ''}${signedBy} ${source}`, id))}/${actor.id}`;

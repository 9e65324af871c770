import { type Answers, refusal } from '../actor/answers.js';
import type { Environment } from '../actor/environment.js';
import { type DeadLetterCode, type Failure, withoutSecrets } from '../actor/failure.js';
import type { Cause, Mail, ReplyAddress } from '../actor/mail.js';
import { announcement } from '../actor/outputs.js';
import { redactLetter } from '../actor/redact-letter.js';
import { actorId } from '../agent/keys.js';
import { joinSecrets, payloadOf, type SecretFields } from '../agent/secret-fields.js';
import { isRuntimes, RUNTIME_TOKEN, takesIn } from '../agent/subjects.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { Table } from '../store/table.js';
import type { LetterGroups } from './letter-groups.js';
import type { Outbox } from './outbox.js';

/** An event that could not be applied, and why. What the agent's tools name as `secret` is redacted. */
export interface DeadLetter {
  id: string;
  /** When it became a dead letter, in RFC 3339. */
  time: string;
  code: DeadLetterCode;
  reason: string;
  /** Where the agent's own code threw. */
  stack?: string;
  agent?: string;
  key?: string;
  /** The event, if it could be decoded. */
  event?: CloudEvent;
  /** The message as it came, if it was refused for its form, its size or its data. */
  bytes?: Uint8Array;
  headers?: Record<string, string>;
  /** The NATS subject that it came on. */
  subject?: string;
  /** The authenticated caller whose request led to it. A replay is on their behalf too. */
  caller?: string;
}

export interface StoredDeadLetter extends DeadLetter, Pick<Failure, 'stage' | 'member' | 'kept'> {
  /** Set if the event was an ask, so that the reply to a replay answers no other ask, and is kept for repeats. */
  replyTo?: ReplyAddress;
  /** When its event was first accepted. Where it is absent, its `time` stands in. */
  acceptedAt?: number;
  /** What was secret when it was stored, for a reader that has no agent code, or other code. */
  secrets?: SecretFields;
}

/** The secrets of an agent. A letter that has no known agent may have been meant for any. */
export function secretsFor(agents: Environment['agents'], agent: string | undefined): SecretFields | undefined {
  const known = agent === undefined ? undefined : agents.get(agent);
  return known ? known.secrets : joinSecrets(Array.from(agents.values(), ({ secrets }) => secrets));
}

/** A stored dead letter as a listing may show it. The store keeps the secrets, for a replay. */
export function shownLetter(text: string, agents: Environment['agents'] = new Map()): string {
  const letter = decodeValue<StoredDeadLetter>(text);
  const secrets = joinSecrets([letter.secrets, secretsFor(agents, letter.agent)]);
  if (!secrets) return text;
  redactLetter(letter, secrets);
  return encodeValue(letter, 'dead letter');
}

const MAX_TEXT_LENGTH = 8192;
const MAX_NAME_LENGTH = 1024;
const ADDED = 'dead_letter.added';
const ADDED_TYPE = `${RUNTIME_TOKEN}.${ADDED}`;

export class DeadLetters {
  /** A flood of bad input must not cost twice as much in a system where no agent listens. */
  readonly #announces: boolean;

  constructor(
    private readonly table: Table,
    private readonly groups: LetterGroups,
    private readonly env: Environment,
    private readonly answers: Answers,
    private readonly outbox: Outbox,
    private readonly newId: () => string,
  ) {
    const patterns = Array.from(env.agents.values()).flatMap(({ definition }) => definition.subscribe);
    this.#announces = patterns.some((pattern) => isRuntimes(pattern) && takesIn(pattern, ADDED_TYPE));
  }

  /** Returns the dead letter's id. Whoever waits for a reply to the event is told at once. */
  add({ raw, event, ...failure }: Failure, cause?: Cause & Partial<Mail>): string {
    const id = this.newId();
    const secrets = secretsFor(this.env.agents, failure.agent);
    // Before they are cut, which could leave half of a secret.
    const scrubbed = withoutSecrets(failure, secrets, () => [payloadOf(event)]);
    const reason = scrubbed.reason.slice(0, MAX_TEXT_LENGTH);
    const stack = scrubbed.stack?.slice(0, MAX_TEXT_LENGTH);
    const time = new Date(this.env.time).toISOString();
    const { replyTo, caller, on, arrivedAt, acceptedAt = arrivedAt } = cause ?? {};
    // A replay checks the subject against the agent's `types`.
    const way = { subject: on ?? (raw ?? cause?.raw?.())?.subject, replyTo, caller, acceptedAt };
    const fields = Object.entries({ id, time, ...failure, reason, stack, ...raw, ...way, secrets });
    const letter = Object.fromEntries(fields.filter(([, value]) => value !== undefined));
    let text: string;
    try {
      text = encodeValue(event ? { ...letter, event } : letter, 'dead letter');
    } catch {
      // Only a timer's event can be unstorable here, after its machine has changed it in place.
      text = encodeValue({ ...letter, event: { type: (event as CloudEvent).type } }, 'dead letter');
    }
    this.table.put(id, text);
    this.groups.add({ id, code: failure.code, agent: failure.agent, event });
    this.env.counts.deadLettered++;
    const { agent, key, code } = failure;
    this.env.logger.warn(this.env.observer.withTraceId({ id, agent, key, code, reason, stack }, cause), 'dead letter');
    this.env.observer.count(agent !== undefined && this.env.agents.has(agent) ? agent : '', 'deadLetters');
    if (cause?.replyTo) {
      this.answers.give(cause.replyTo, refusal(code, `the event became dead letter ${id}: ${reason}`), cause.hops + 1);
    }
    if (this.#announces) this.#announce(id, { ...failure, event }, way.subject, cause?.hops ?? 0);
    return id;
  }

  /** It leaves out the body and the reason, which can quote the body: only a listing redacts them. */
  #announce(id: string, { code, agent, key, event }: Failure, subject: string | undefined, hops: number): void {
    // The event may be malformed.
    const given = (event as { type?: unknown } | undefined)?.type;
    const type = typeof given === 'string' ? given.slice(0, MAX_NAME_LENGTH) : undefined;
    // An agent that fails at each announcement would feed on its own failures. A producer can forge the type, but not
    // the subject.
    if ((subject ?? type) === ADDED_TYPE) return;
    const about = agent === undefined || key === undefined ? id : actorId(agent, key);
    this.outbox.add(
      announcement(this.env, ADDED, about, { deadLetter: id, code, agent, key, subject, type }, hops + 1),
    );
  }

  get(id: string): StoredDeadLetter | undefined {
    const text = this.table.get(id);
    return text === undefined ? undefined : decodeValue<StoredDeadLetter>(text);
  }

  /** Whoever has decoded the letter passes it too. */
  remove(id: string, letter = this.get(id)): void {
    if (letter) this.groups.remove(letter);
    this.table.delete(id);
  }

  /** A step of the partition's recovery. */
  group(): Generator<void> {
    return this.groups.complete(this.table);
  }
}

import type { BroadcastLetter } from '../actor/broadcast-letters.js';
import type { Environment } from '../actor/environment.js';
import { describeError, type Failure } from '../actor/failure.js';
import type { Way } from '../actor/mail.js';
import { type AddressedMail, type CallResult, type Cause, type RawMessage, rawEvent } from '../actor/mail.js';
import { type Mark, setMark } from '../actor/mark.js';
import type { RunningAgent } from '../actor/running-agent.js';
import { checkType, START } from '../actor/start.js';
import type { Gap } from '../agent/gaps.js';
import { checkKey, keyBy, partitionOf } from '../agent/keys.js';
import { unknownAgent } from '../agent/load-agents.js';
import { type CallboardError, quote } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { type BatchMember, decodeMessage } from '../event/decode.js';
import { decodeValueIn } from '../event/decode-value.js';
import { encodeJson } from '../event/encode.js';
import { encodeValue } from '../event/encode-value.js';
import { checkSize, MAX_DEPTH, MAX_EVENT_BYTES, tooDeep } from '../event/limits.js';
import { readPlainMessage } from '../event/plain-message.js';
import { causeOf } from '../event/refusal.js';
import { validateEvent } from '../event/validate.js';
import type { Partition } from '../partition/partition.js';
import { ANY_PARTITION } from '../router/routes.js';
import { AgentSubjects } from './agent-subjects.js';
import { type BatchReader, NO_ORIGIN } from './batch.js';
import { EntryMail, isCloudEvent, rawMessage, traceOf } from './entry-mail.js';
import { UNKNOWN } from './owner-hints.js';

const ADDRESS_BYTES = 256;

/** Applies the codecs' limit on nesting to addressed mail, which does not pass through a codec. */
function checkDepth(value: unknown, levelsLeft = MAX_DEPTH): void {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
  if (levelsLeft === 0) throw tooDeep();
  if (Array.isArray(value)) for (const item of value) checkDepth(item, levelsLeft - 1);
  else for (const key in value) checkDepth((value as Record<string, unknown>)[key], levelsLeft - 1);
}

/** An outside producer's event is kept once, in the commit in which the first of its agents gets it. */
function keepForSubscribers({ subscriptions }: Partition, agent: string, entry: BatchReader, event: CloudEvent): void {
  if (entry.outside && agent === entry.agents[0] && subscriptions.wants(entry.subject))
    subscriptions.keep(entry.subject, encodeJson(event), traceOf(entry));
}

/** Decodes a shard's input, finds each event's actors, and hands it to those of their partitions that are here. */
export class Intake {
  /** By partition: whether the present entry, an actor's output, is new to it. `receive` can be asked only once. */
  readonly #admitted: (boolean | undefined)[] = [];
  readonly #subjects: AgentSubjects;
  readonly #mark: Mark = { mark0: 0, mark1: 0, mark2: 0 };
  /** Whether the host has counted the present entry's deliveries, and counted them correctly. */
  #foreseen = false;

  constructor(
    private readonly env: Environment,
    private readonly partitions: readonly (Partition | undefined)[],
    private readonly hints: Uint8Array,
    /** Told of a partition that has as many broadcasts under way as it may. */
    private readonly onFull: (partition: Partition) => void,
  ) {
    this.#subjects = new AgentSubjects(env);
  }

  takeAddressedMail(entry: BatchReader): void {
    this.#begin(entry);
    let addressed: AddressedMail;
    try {
      addressed = decodeValueIn<AddressedMail>(entry.buffer, entry.bodyAt, entry.end);
      checkKey(addressed.agent, addressed.key);
    } catch (error) {
      this.#refuse(entry, `the message to an actor cannot be read: ${causeOf(error)}`, {
        bytes: rawMessage(entry).bytes,
      });
      return;
    }
    const agent = this.env.agents.get(addressed.agent);
    if ('result' in addressed) {
      this.#takeResult(entry, agent, addressed);
      return;
    }
    if (addressed.to) {
      this.#takeBroadcast(entry, addressed as BroadcastLetter);
      return;
    }
    const { key, event, replyTo } = addressed;
    const partition = this.#receiver(entry.partition, entry);
    if (!partition) return;
    const mail = new EntryMail(entry);
    mail.replyTo = replyTo;
    if (this.env.observer.tracing) mail.trace = traceOf(entry, event);
    try {
      // Only an event that seems too large is measured by itself, since that takes encoding it again.
      if (entry.end - entry.bodyAt - key.length - ADDRESS_BYTES > MAX_EVENT_BYTES)
        checkSize('the event', Buffer.byteLength(encodeValue(event, 'event')), MAX_EVENT_BYTES);
      checkDepth(validateEvent(event).data);
      if (!(addressed.start && event.type === START)) checkType(event);
    } catch (error) {
      this.#deadLetter(partition, error, { agent: addressed.agent, key, event, raw: rawEvent(event) }, mail);
      return;
    }
    const gap = agent ? undefined : this.env.gaps.ofAgent(addressed.agent);
    const about = { agent: addressed.agent, key, event };
    if (agent) partition.deliver(agent, key, event, mail);
    else if (gap) this.#keep(partition, gap, about, mail);
    else this.#deadLetter(partition, this.#unknown(addressed.agent), { stage: 'actor', ...about }, mail);
  }

  takeMessage(entry: BatchReader): void {
    if (entry.partition === ANY_PARTITION && !entry.kept) {
      const hint = this.hints[entry.slot]!;
      if (hint !== UNKNOWN && this.partitions[hint - 1] === undefined) return;
    }
    this.#begin(entry);
    if (entry.kept) {
      const first = this.#here(0, entry);
      if (first && this.#admits(first, entry)) first.subscriptions.keep(entry.subject, entry.text, traceOf(entry));
      if (entry.agents.length === 0) return;
    }
    if (this.#subjects.areUsual(entry.agents)) this.#takeCloudEvents(entry, entry.agents);
    else this.#takeBySubject(entry);
  }

  #takeResult(entry: BatchReader, agent: RunningAgent | undefined, mail: AddressedMail & { result: CallResult }): void {
    const partition = this.#here(entry.partition, entry);
    const gap = agent ? undefined : this.env.gaps.ofAgent(mail.agent);
    if (!(agent || gap) || !partition || !this.#admits(partition, entry)) return;
    const cause = { hops: entry.hops, trace: traceOf(entry), acceptedAt: entry.acceptedAt };
    if (agent) {
      partition.schedule.hear(partition.actors.get(agent, mail.key), mail.result, cause, entry.arrivedAt);
      return;
    }
    this.env.counts.unforeseen++;
    this.#keep(partition, gap!, mail, { ...cause, arrivedAt: entry.arrivedAt });
  }

  #takeBroadcast(entry: BatchReader, letter: BroadcastLetter): void {
    const partition = this.#here(entry.partition, entry);
    if (!partition || !this.#admits(partition, entry)) return;
    partition.broadcasts.add(
      letter,
      { hops: entry.hops, caller: entry.caller, trace: traceOf(entry), acceptedAt: entry.acceptedAt },
      entry.arrivedAt,
    );
    if (partition.broadcasts.full) this.onFull(partition);
  }

  /** For agents that take plain messages, or to which other releases give other subjects. */
  #takeBySubject(entry: BatchReader): void {
    const { subject, agents } = entry;
    let others: string[] | undefined;
    for (const name of agents) {
      const { form, foreign, ifNoEvent } = this.#subjects.of(name, subject);
      let event: CloudEvent | undefined;
      try {
        if (form && !(ifNoEvent && isCloudEvent(entry))) event = readPlainMessage(entry, subject, form);
      } catch (error) {
        this.#refuse(entry, error, rawMessage(entry), { agent: name });
        continue;
      }
      if (event) this.#routeTo(name, entry, event, new EntryMail(entry, undefined, form), foreign);
      else others = [...(others ?? []), name];
    }
    if (others) this.#takeCloudEvents(entry, others);
  }

  #takeCloudEvents(entry: BatchReader, names: readonly string[]): void {
    let decoded: CloudEvent | BatchMember[];
    try {
      decoded = decodeMessage(entry.buffer, entry.headersAt, entry.bodyAt, entry.end);
      if (!Array.isArray(decoded)) checkType(decoded);
    } catch (error) {
      this.#withdrawForecast(entry, names);
      // A replay must not reach the agents that took it as a plain message.
      const agents = names.length === entry.agents.length ? [undefined] : names;
      for (const agent of agents) this.#refuse(entry, error, rawMessage(entry), { agent });
      return;
    }
    if (Array.isArray(decoded)) this.#takeBatch(entry, names, decoded);
    else this.#route(entry, names, decoded, undefined);
  }

  #begin(entry: BatchReader): void {
    this.#foreseen = entry.foreseen;
    if (entry.origin === NO_ORIGIN) this.env.arrivals++;
    else this.#admitted.length = 0;
  }

  #takeBatch(entry: BatchReader, names: readonly string[], members: BatchMember[]): void {
    this.#withdrawForecast(entry, names);
    for (const member of members) {
      if ('error' in member) {
        const headers = { 'Content-Type': member.contentType };
        this.#refuse(entry, member.error, { subject: entry.subject, headers, bytes: member.bytes });
        continue;
      }
      let text: string;
      try {
        checkType(member.event);
        text = encodeValue(member.event, 'event');
      } catch (error) {
        this.#refuse(entry, error, rawEvent(member.event, entry.subject));
        continue;
      }
      this.#route(entry, names, member.event, text);
    }
  }

  /** `text` is the encoded event, if it is one of a CloudEvents batch. */
  #route(entry: BatchReader, names: readonly string[], decoded: CloudEvent, text: string | undefined): void {
    // A machine may change its event, so once one has had the decoded object, the next gets another.
    let unused: CloudEvent | undefined = decoded;
    for (const name of names) {
      const mail = new EntryMail(entry, text);
      const event: CloudEvent = unused ?? mail.read();
      const how = names === entry.agents ? undefined : this.#subjects.of(name, entry.subject);
      if (how?.form && !how.anyType && event.type !== how.form.type) {
        const problem = `agent "${name}" takes only ${quote(how.form.type)} on this subject, not ${quote(event.type)}.`;
        this.#refuse(entry, problem, mail.raw(), { agent: name, event });
      } else if (this.#routeTo(name, entry, event, mail, how?.foreign === true)) unused = undefined;
    }
  }

  /** Returns whether the event was given to an actor. It is `foreign` if only another release takes its subject. */
  #routeTo(name: string, entry: BatchReader, event: CloudEvent, mail: EntryMail, foreign: boolean): boolean {
    const { agents, gaps, watch } = this.env;
    const agent = agents.get(name);
    if (foreign) mail.via = entry.subject;
    const checked = agent?.subjectTypes !== undefined && !entry.byType;
    if (checked) mail.on = entry.subject;
    const gap = agent ? gaps.of(agent, event, mail) : gaps.ofAgent(name);
    let key: string | undefined;
    try {
      if (checked && gap === undefined) agent.checkOn(mail.on, event.type);
      mail.on = gap === undefined ? undefined : entry.subject;
      if (typeof gap === 'object') key = this.#keyUnder(gap, agent, entry, event);
      else if (agent) key = agent.keyOf(event, entry, watch);
      else throw this.#unknown(name);
    } catch (error) {
      this.#refuse(entry, error, mail.raw(), { agent: name, event: mail.read() }, 'INVALID_KEY');
      return false;
    }
    if (key === undefined) {
      this.#keepCopies(gap as Gap, entry, mail);
      return false;
    }
    const number = partitionOf(key, this.partitions.length);
    if (entry.partition === ANY_PARTITION) {
      if (entry.agents.length === 1 && mail.isWhole) this.hints[entry.slot] = number + 1;
    } else if (entry.partition !== number) {
      this.#misrouted(entry, mail, name, key, number);
      return false;
    }
    const partition = this.#receiver(number, entry);
    if (!partition) return false;
    if (this.env.observer.tracing) mail.trace = traceOf(entry, event);
    if (partition.subscriptions.inUse) keepForSubscribers(partition, name, entry, event);
    if (agent) partition.deliver(agent, key, event, mail);
    else this.#keep(partition, gap as Gap, { agent: name, key, event, subject: entry.subject }, mail);
    return true;
  }

  /** The key of an event that another release takes, or `undefined` if only that release's code can tell it. */
  #keyUnder(gap: Gap, agent: RunningAgent | undefined, entry: BatchReader, event: CloudEvent): string | undefined {
    if (gap.key !== 'function') return keyBy(gap.key === 'default' ? undefined : gap.key, gap.agent, event, entry);
    try {
      return gap.rekeyed ? undefined : agent?.keyOf(event, entry, this.env.watch);
    } catch {
      return undefined;
    }
  }

  #keepCopies(gap: Gap, entry: BatchReader, mail: EntryMail): void {
    // A copy is no delivery, so the host's count of this one is undone.
    if (this.#foreseen && this.partitions[this.#deadLetterPartition(entry)]) this.env.counts.unforeseen--;
    const { arrivedAt, acceptedAt, hops, caller, subject } = entry;
    const [event, { plain }] = [mail.read(), mail];
    for (const number of this.partitions.keys()) {
      const partition = this.#here(number, entry);
      if (!partition || !this.#admits(partition, entry)) continue;
      if (number === 0) keepForSubscribers(partition, gap.agent, entry, event);
      partition.kept.add(gap, {
        agent: gap.agent,
        event,
        subject,
        plain,
        arrivedAt,
        acceptedAt,
        hops,
        caller,
        trace: traceOf(entry),
      });
    }
  }

  #keep(
    partition: Partition,
    gap: Gap,
    what: AddressedMail & { subject?: string },
    from: Cause & Way & { arrivedAt: number },
  ): void {
    const { arrivedAt, acceptedAt, hops, caller, trace, replyTo, plain } = from;
    this.env.counts.reached++;
    partition.kept.add(gap, { ...what, arrivedAt, acceptedAt, hops, caller, trace, replyTo, plain });
  }

  #unknown(name: string): CallboardError {
    return unknownAgent(name, this.env.agents.keys());
  }

  #admits(partition: Partition, entry: BatchReader): boolean {
    if (entry.origin === NO_ORIGIN) return true;
    this.#admitted[partition.number] ??= partition.receive(entry.origin, entry.number);
    return this.#admitted[partition.number]!;
  }

  /** The partition, if it is in this shard and its cursor has not passed the entry's offset. */
  #here(number: number, { offset }: BatchReader): Partition | undefined {
    const partition = this.partitions[number];
    return offset > 0 && partition !== undefined && offset <= partition.cursor ? undefined : partition;
  }

  /** The partition for one delivery, if it is in this shard and has not had the entry before. */
  #receiver(number: number, entry: BatchReader): Partition | undefined {
    const partition = this.#here(number, entry);
    if (partition === undefined) return undefined;
    const { counts } = this.env;
    if (!this.#foreseen) counts.unforeseen++;
    if (this.#admits(partition, entry)) return partition;
    counts.reached++;
    counts.duplicates++;
    return undefined;
  }

  /** The partition that keeps an entry's dead letter. If every shard gets the entry, only partition 0 keeps it. */
  #deadLetterPartition(entry: BatchReader): number {
    return Math.max(entry.partition, 0);
  }

  /** Undoes the host's count of one delivery for each agent, when a message proves to be a batch or unreadable. */
  #withdrawForecast(entry: BatchReader, names: readonly string[]): void {
    if (this.#foreseen && this.partitions[this.#deadLetterPartition(entry)]) this.env.counts.unforeseen -= names.length;
    this.#foreseen = false;
  }

  #refuse(
    entry: BatchReader,
    error: unknown,
    raw: RawMessage,
    about: Partial<Failure> = {},
    code?: Failure['code'],
  ): void {
    const partition = this.#receiver(this.#deadLetterPartition(entry), entry);
    if (!partition || this.#refusedBefore(partition, entry, about)) return;
    const { hops, caller, acceptedAt } = entry;
    this.#deadLetter(partition, error, { ...about, raw }, { hops, caller, acceptedAt }, code);
  }

  /** Drops a producer's repeat of a refused event as a duplicate. A replay has an origin, and so is not dropped. */
  #refusedBefore(partition: Partition, entry: BatchReader, { agent, event }: Partial<Failure>): boolean {
    if (agent === undefined || event === undefined || entry.origin !== NO_ORIGIN) return false;
    const { source, id } = event as CloudEvent;
    if (partition.duplicates.add(setMark(this.#mark, agent, source, id))) return false;
    this.env.counts.reached++;
    this.env.counts.duplicates++;
    return true;
  }

  #misrouted(entry: BatchReader, mail: EntryMail, agent: string, key: string, number: number): void {
    const reason =
      `the subject says partition ${entry.partition}, but the key ${quote(key)} belongs to partition ${number} of ` +
      `${this.partitions.length}. Make the subject with partitionSubject(), from the event's own key.`;
    this.#refuse(entry, reason, mail.raw(), { agent, key, event: mail.read() }, 'MISROUTED');
  }

  #deadLetter(
    partition: Partition,
    error: unknown,
    about: Partial<Failure>,
    cause?: Cause,
    code?: Failure['code'],
  ): void {
    this.env.counts.reached++;
    partition.deadLetters.add({ stage: 'routing', ...describeError(error, code ?? 'INVALID_EVENT'), ...about }, cause);
  }
}

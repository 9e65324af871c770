import type { MsgHdrs, MsgHdrsImpl } from '@nats-io/transport-node';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { COPY_HEADER } from '../../cluster/names.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { decodeMessage } from '../../event/decode.js';
import { natsClient } from '../../nats/connection.js';
import { adviceOn } from '../../nats/denial.js';
import type { Frame } from '../../nats/frame.js';
import { Interest } from '../../nats/interest.js';
import type { NatsLink, Tapped } from '../../nats/link.js';
import { type Outgoing, Publisher } from '../../nats/publisher.js';
import { askPrefix, internalPrefix, partitionedPrefix } from '../../router/partition-of.js';
import { traceFields, traceInHeaders } from '../../telemetry/trace-context.js';
import type { Broker, IncomingEvent, KeepUnsent, Offered, Published, Unsent } from './broker.js';
import type { Program } from './program.js';

const HEADER_ALLOWANCE_BYTES = 256;
const STREAM_DELIVERY = Buffer.from('$JS.ACK.');
/** The one announcement outside `callboard.>`: that a chat agent's conversation has changed. */
const CHAT_NEWS = 'conversation.updated';
const PATIENCE_MS = 3000;
/** Limits the program's own events. The events of actors are already bounded by their outboxes' windows. */
const MAX_UNCONFIRMED_BYTES = 8 * 2 ** 20;
/** Nodes repeat their own messages within this time, so a refusal that does not come again is over. */
const DENIAL_LASTS_MS = 6000;

interface Unconfirmed extends Outgoing {
  events: readonly Published[];
  /** Those of the events that the server will not take. It is set when the server has the others. */
  unsent?: Unsent[];
}

type Offer = Outgoing & Offered & { keepUnsent: KeepUnsent };

/** Publishes this process's events on core NATS, and gives its subscribers what other programs publish there. */
export class NatsBroker implements Broker {
  readonly #publisher: Publisher<Unconfirmed>;
  /** It has a queue of its own, so that asking who listens delays no other event. */
  readonly #offers: Publisher<Offer>;
  readonly #interest: Interest;
  #usualHeaders: MsgHdrs | undefined;
  /** The latest refusal of a message to another node or a client. */
  #denial: { error: CallboardError; at: number } | undefined;

  constructor(
    private readonly link: NatsLink,
    protected readonly program: Program,
    private readonly copyMark = program.deps.name,
  ) {
    const deps = {
      clock: program.deps.clock,
      elapsedMs: () => performance.now(),
      patienceMs: PATIENCE_MS,
      advice: 'The agents here have the event, but the server may not. Publish it again with the same id.',
      onRoom: () => program.admission.pump(),
    };
    this.#publisher = new Publisher({ ...deps, attempt: (all) => this.#attempt(all, () => this.#sendAll(all)) });
    this.#offers = new Publisher({ ...deps, attempt: (all) => this.#attempt(all, () => this.#sendHeard(all)) });
    this.#interest = new Interest(link);
    link.onDenial.add((denial) => {
      if (denial.operation === 'publish' && denial.subject.startsWith(internalPrefix(program.deps.name)))
        this.#denial = { error: new CallboardError('NATS_UNAVAILABLE', adviceOn(denial)), at: performance.now() };
    });
    void link.connection.closed().then(() => {
      const error = new CallboardError('NATS_UNAVAILABLE', 'the connection to NATS is closed.');
      for (const publisher of [this.#publisher, this.#offers]) publisher.close(error);
    });
  }

  get connected(): boolean {
    return this.link.connected;
  }

  get denial(): CallboardError | undefined {
    const recent = this.#denial && performance.now() - this.#denial.at < DENIAL_LASTS_MS;
    return this.link.refusal ?? (recent ? this.#denial?.error : undefined);
  }

  get congested(): boolean {
    return this.#publisher.bytes >= MAX_UNCONFIRMED_BYTES;
  }

  checkSize(json: string): void {
    const most = (this.link.connection.info?.max_payload ?? Infinity) - HEADER_ALLOWANCE_BYTES;
    if (json.length * 3 <= most || Buffer.byteLength(json) <= most) return;
    throw new CallboardError(
      'LIMIT_EXCEEDED',
      `the event has more than the ${most} bytes that the NATS server takes (max_payload).`,
    );
  }

  publish(events: readonly Published[], keepUnsent?: KeepUnsent): Promise<unknown> {
    const own = keepUnsent === undefined;
    const bytes = own ? events.reduce((sum, { json }) => sum + json.length, 0) : 0;
    const message: Unconfirmed = { events, bytes, own };
    // Dead letters are made outside the publisher's rounds, so that their commit holds up no later event.
    return this.#publisher
      .add(message)
      .then(() => message.unsent && Promise.all(message.unsent.map(keepUnsent ?? reject)));
  }

  offer(offered: Offered, keepUnsent: KeepUnsent): Promise<void> {
    return this.#offers.add({ ...offered, keepUnsent, bytes: 0, own: false });
  }

  subscribe(pattern: string, onEvent: (incoming: IncomingEvent) => void): () => void {
    const { name, telemetry } = this.program.deps;
    const tracing = telemetry.traceRatio !== undefined;
    const prefix = partitionedPrefix(name);
    const notEvents = [internalPrefix(name), askPrefix(name), '$', '_INBOX.'].filter(
      (start) => !pattern.startsWith(start),
    );
    const listen = (partitioned: boolean): Tapped =>
      this.link.tap(
        partitioned ? `${prefix}*.${pattern}` : pattern,
        (frame) => {
          // Skip JetStream's deliveries. A wildcard also matches their inboxes, and they show their original subjects.
          if (frame.has(STREAM_DELIVERY, frame.replyAt, frame.replyEnd)) return;
          const full = frame.subject;
          if (full.startsWith(prefix) !== partitioned || notEvents.some((start) => full.startsWith(start))) return;
          const { subject } = this.program.routes.of(full);
          const trace = tracing
            ? traceInHeaders(frame.buffer.toString('latin1', frame.headersAt, frame.bodyAt))
            : undefined;
          const events = eventsIn(frame);
          const bytes = Math.ceil((frame.end - frame.headersAt) / events.length) + subject.length;
          for (const decode of events) onEvent({ decode, subject, trace, bytes });
        },
        { optional: true },
      );
    const subscriptions = this.link.connection.isClosed() ? [] : [listen(false), listen(true)];
    return () => {
      for (const subscription of subscriptions) subscription.unsubscribe();
    };
  }

  catchUp(): Promise<void> {
    return this.link.catchUp();
  }

  close(): Promise<void> {
    return this.link.close();
  }

  /** The subject on which an event goes out. */
  protected subjectFor(subject: string): string {
    return subject;
  }

  /** nats.js forgets what it had not sent when a connection breaks, so only a round trip confirms the events. */
  async #attempt<Message>(left: Message[], send: () => Promise<unknown>) {
    const { link } = this;
    const failure = () => ({ left, error: new CallboardError('NATS_UNAVAILABLE', 'the connection to NATS is down.') });
    return !link.connected || link.connection.isClosed() ? failure() : send().then(() => undefined, failure);
  }

  async #sendAll(messages: Unconfirmed[]): Promise<void> {
    const tooLarge = new Map<Published, Unsent>();
    const denied = await this.link.confirm(() => {
      for (const { events } of messages) {
        for (const event of events) {
          const unsent = this.#send(event);
          if (unsent) tooLarge.set(event, unsent);
        }
      }
    });
    if (tooLarge.size === 0 && denied.size === 0) return;
    // The server names only the subject, after any mapping. If it names one that was not sent, or its permissions change
    // during a round, the refused events cannot be told from the others. Then those are kept too.
    const sent = new Set(messages.flatMap(({ events }) => events.map(({ subject }) => this.subjectFor(subject))));
    const others = ['$', '_', internalPrefix(this.program.deps.name)];
    const mapped = [...denied.values()].find(
      ({ subject, ofAnswer }) =>
        !ofAnswer && !sent.has(subject) && !isAnnouncement(subject) && !others.some((one) => subject.startsWith(one)),
    );
    const ifDenied = ({ subject, json }: Published): Unsent | [] => {
      const denial = denied.get(this.subjectFor(subject)) ?? mapped;
      return denial && !isAnnouncement(subject) ? { code: 'NATS_DENIED', reason: adviceOn(denial), subject, json } : [];
    };
    for (const message of messages)
      message.unsent = message.events.flatMap((event) => tooLarge.get(event) ?? ifDenied(event));
  }

  /** The first event on each subject shows whether anybody listens there. If nobody does, the others are not made. */
  async #sendHeard(offers: Offer[]): Promise<void> {
    const heard = new Map<string, boolean>();
    for (const { subjects, events, keepUnsent } of offers) {
      if (subjects.every((subject) => heard.get(subject) === false)) continue;
      for (const event of events()) {
        let refusal: Unsent | undefined;
        const send = (reply?: string): void => {
          refusal = this.#send(event, reply);
        };
        if (!heard.has(event.subject))
          heard.set(event.subject, await this.#interest.isHeard(this.subjectFor(event.subject), send));
        else if (heard.get(event.subject)) send();
        if (refusal !== undefined) await keepUnsent(refusal);
        if (subjects.every((subject) => heard.get(subject) === false)) break;
      }
    }
    if ([...heard.values()].includes(true)) await this.link.connection.flush();
  }

  /** Returns why NATS cannot take the event, if it cannot. */
  #send(event: Published, reply?: string): Unsent | undefined {
    const { subject, json } = event;
    try {
      this.link.connection.publish(this.subjectFor(subject), Buffer.from(json), {
        headers: this.#headersOf(event),
        ...(reply && { reply }),
      });
      return undefined;
    } catch (error) {
      const reason = `NATS cannot take the event for ${quote(subject)}, of ${Buffer.byteLength(json)} bytes: ${messageOf(error)}.`;
      return { code: 'LIMIT_EXCEEDED', reason, subject, json };
    }
  }

  #headersOf({ subject, trace, copy }: Published): MsgHdrs {
    const isUsual = !copy && trace === undefined;
    if (isUsual && this.#usualHeaders) return this.#usualHeaders;
    const headers = natsClient().headers();
    if (copy) headers.set(COPY_HEADER, `${this.copyMark} ${subject}`);
    headers.set('Content-Type', 'application/cloudevents+json');
    if (trace !== undefined) for (const [name, value] of Object.entries(traceFields(trace))) headers.set(name, value);
    if (!isUsual) return headers;
    // nats.js would encode them anew for each message.
    const bytes = (headers as MsgHdrsImpl).encode();
    this.#usualHeaders = Object.assign(headers, { encode: () => bytes });
    return headers;
  }
}

function reject({ code, reason }: Unsent): never {
  throw new CallboardError(code, `${reason} The agents here have the event, so publish it again with the same id.`);
}

/** The runtime's own events only tell of what is stored elsewhere, so one that NATS refuses is logged and not kept. */
const isAnnouncement = (subject: string): boolean =>
  subject === CHAT_NEWS ||
  (subject.startsWith(`${RUNTIME_TOKEN}.`) && !subject.startsWith(partitionedPrefix(RUNTIME_TOKEN)));

/** A function for each event in a message, which returns it or throws why it is malformed. */
function eventsIn({ buffer, headersAt, bodyAt, end }: Frame): (() => CloudEvent)[] {
  const throwing = (error: unknown) => (): never => {
    throw error;
  };
  try {
    const decoded = decodeMessage(buffer, headersAt, bodyAt, end);
    if (!Array.isArray(decoded)) return [() => decoded];
    return decoded.map((member) => ('event' in member ? () => member.event : throwing(member.error)));
  } catch (error) {
    return [throwing(error)];
  }
}

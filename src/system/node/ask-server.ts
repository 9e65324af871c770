import type { Subscription } from '@nats-io/transport-node';
import { DEFAULT_ASK_TIMEOUT_MS } from '../../agent/ask.js';
import { ownKey } from '../../agent/keys.js';
import type { AgentInfo } from '../../agent/release.js';
import { describeTypes, outsideTypesOf } from '../../agent/subject-types.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { within } from '../../base/clock.js';
import { statusOf } from '../../base/error-status.js';
import { CallboardError, isCallboardError, messageOf, quote } from '../../base/errors.js';
import type { CloudEvent } from '../../event/cloud-event.js';
import { decodeMessage } from '../../event/decode.js';
import { toJson } from '../../event/to-json.js';
import { natsClient } from '../../nats/connection.js';
import { adviceOn } from '../../nats/denial.js';
import type { Frame } from '../../nats/frame.js';
import type { NatsLink } from '../../nats/link.js';
import { askPrefix } from '../../router/partition-of.js';
import { traceInHeaders } from '../../telemetry/trace-context.js';
import type { Node } from './node.js';

const QUEUE = 'callboard';
const MAX_OPEN = 10_000;
const MAX_OPEN_BYTES = 32 * 2 ** 20;
/** A server closes the connection on a protocol line of over 4,096 bytes, and one character is at most three. */
const MAX_REPLY_LENGTH = 1024;
const TIMEOUT_HEADER = /\r\ncallboard-timeout-ms:([^\r]*)/i;
const MAX_TIMEOUT_MS = 300_000;
/** How long a stopping node waits for the replies to open requests, and then for the server to have its answers. */
const DRAIN_MS = 5000;
const FLUSH_MS = 1000;
/** An error's message is cut to fit a header line and, with its body, a small `max_payload`. */
const ERROR_HEADER_LENGTH = 200;
const ERROR_BODY_LENGTH = 1000;
const FROM_NATS = { enveloped: true, whileStopping: true } as const;

interface Request {
  agent: string;
  /** Where the answer goes, or '' if the message was only published. */
  reply: string;
  bytes: number;
}

/** Answers a NATS request on `NAME.ask.AGENT` with the reply of that agent's actor. One node takes each request. */
export class AskServer {
  readonly #prefix: string;
  readonly #subscription: Subscription;
  /** The requests that wait for an answer, each with a promise that resolves when it has been given. */
  readonly #open = new Map<Request, Promise<void>>();
  #openBytes = 0;

  constructor(
    private readonly node: Node,
    private readonly link: NatsLink,
  ) {
    this.#prefix = askPrefix(node.deps.name);
    const pattern = `${this.#prefix}*`;
    // Asks are optional, so the node runs on without them, and does not fill the server's log by trying again.
    link.onDenial.add((denial) => {
      if (denial.operation !== 'subscribe' || denial.subject !== pattern) return;
      link.logger.warn({ reason: `${adviceOn(denial)} Then restart the node.` }, 'takes no asks over NATS');
    });
    this.#subscription = link.tapQueue(pattern, QUEUE, (frame) => this.#take(frame));
  }

  /** Leaves new requests to the other nodes, and gives the open ones some time. */
  async drain(): Promise<void> {
    if (!this.link.connected) return;
    const answered = this.#subscription
      .drain()
      .catch(() => {})
      .then(() => Promise.all(this.#open.values()));
    await within(this.node.deps.clock, DRAIN_MS, answered);
  }

  /** Tells those who still wait that no answer will come from here. */
  async close(): Promise<void> {
    this.#subscription.unsubscribe();
    const problem = 'the node stopped before the actor replied. The event may have taken effect.';
    const error = new CallboardError('STOPPED', `${problem} Ask again with the same \`source\` and \`id\`.`);
    for (const request of this.#open.keys()) this.#refuse(request, error);
    this.#open.clear();
    await within(this.node.deps.clock, FLUSH_MS, this.link.catchUp());
  }

  #take(frame: Frame): void {
    const request: Request = {
      agent: frame.subject.slice(this.#prefix.length),
      reply: frame.buffer.toString('utf8', frame.replyAt, frame.replyEnd),
      bytes: frame.end - frame.headersAt,
    };
    if (this.#isReserved(request.reply)) {
      const fields = { agent: request.agent, reply: quote(request.reply) };
      this.link.logger.warn(
        fields,
        'ignored an ask whose reply subject is too long, or belongs to the system or to NATS',
      );
    } else if (this.#open.size >= MAX_OPEN || this.#openBytes >= MAX_OPEN_BYTES) {
      const problem = `the node has ${this.#open.size} open requests, of ${this.#openBytes} bytes, and takes no more`;
      this.#refuse(request, new CallboardError('BUSY', `${problem}. The event was not accepted. Ask again later.`));
    } else {
      this.#openBytes += request.bytes;
      const answered = this.#ask(request, frame)
        .then((reply) => this.#open.has(request) && this.#answer(request, toJson(reply)))
        .catch((error) => this.#open.has(request) && this.#refuse(request, error))
        .then(() => {
          this.#open.delete(request);
          this.#openBytes -= request.bytes;
        });
      this.#open.set(request, answered);
    }
  }

  /** The answer goes out under the node's credentials, so an asker must not aim it at the streams or at the agents. */
  #isReserved(reply: string): boolean {
    if (reply.length > MAX_REPLY_LENGTH) return true;
    if (reply === '' || reply.startsWith('_')) return false;
    const { deps, routes } = this.node.program;
    const own = ['$', `${deps.name}.`, `${RUNTIME_TOKEN}.`];
    return own.some((start) => reply.startsWith(start)) || routes.of(reply).agents.length > 0;
  }

  /** It reads all that it needs of the frame before it first waits. */
  async #ask(request: Request, { buffer, headersAt, bodyAt, end }: Frame): Promise<unknown> {
    const { program, sender } = this.node;
    const agent = sender.agentNamed(request.agent);
    const headers = buffer.toString('latin1', headersAt, bodyAt);
    const event = decodeMessage(buffer, headersAt, bodyAt, end);
    if (Array.isArray(event))
      throw new CallboardError('INVALID_EVENT', 'the request is a batch, but an ask has one event and one reply.');
    checkAskable(agent, event.type);
    return program.asks.ask({ agent: agent.name, timeoutMs: timeoutIn(headers) }, async (asking) => {
      const key = await this.#keyOf(agent, event);
      await program.deps.telemetry.within(traceInHeaders(headers), () =>
        sender.send(agent.name, key, event, FROM_NATS, asking),
      );
    });
  }

  async #keyOf({ name, key }: AgentInfo, event: CloudEvent): Promise<string> {
    const { dispatcher, input, program } = this.node;
    if (key === 'function') {
      // Only a shard may run the function, which could hang. Any partition's will do, and one of this node's is nearest.
      // If another release has more of the agent, the first partition is asked, as the leading release always has it.
      const differs = program.releases.gaps.some((gap) => gap.agent === name);
      const partition = differs ? 0 : Math.max(dispatcher.laneOf.findIndex(Boolean), 0);
      return (await input.run(partition, { op: 'findKey', agent: name, event }, { stale: true })) as string;
    }
    const own = ownKey(event);
    if (own !== undefined) return own;
    const problem = 'the event needs a `subject` or a `partitionkey` attribute, to name the actor that is asked';
    throw new CallboardError('INVALID_KEY', `agent "${name}": ${problem}.`);
  }

  #answer(request: Request, json: string): void {
    try {
      this.#send(request, json);
    } catch (error) {
      const problem = `the actor replied, but NATS cannot take its ${Buffer.byteLength(json)} bytes: ${messageOf(error)}`;
      throw new CallboardError('LIMIT_EXCEEDED', `${problem}. Reply with less, or raise the server's max_payload.`);
    }
  }

  /** Answers as a NATS service does. It never throws, as the reading of the socket may have called it. */
  #refuse(request: Request, error: unknown): void {
    const { agent, reply } = request;
    const known = isCallboardError(error);
    const { code, message } = known ? error : { code: 'INTERNAL', message: "the ask failed. The node's log says why." };
    const log = (cause: unknown): void =>
      this.link.logger.warn({ agent, code, reason: messageOf(cause) }, 'an ask over NATS failed');
    if (!known || reply === '') log(error);
    try {
      this.#send(request, toJson({ code, message: message.slice(0, ERROR_BODY_LENGTH) }), {
        'Nats-Service-Error': message.slice(0, ERROR_HEADER_LENGTH).replace(/[^ -~]/g, '?'),
        'Nats-Service-Error-Code': String(known ? statusOf(error.code) : 500),
      });
    } catch (cause) {
      log(cause);
    }
  }

  #send({ reply }: Request, json: string, fields: Record<string, string> = {}): void {
    if (reply === '' || this.link.connection.isClosed()) return;
    const headers = natsClient().headers();
    for (const [name, value] of Object.entries({ 'Content-Type': 'application/json', ...fields }))
      headers.set(name, value);
    this.link.answer(reply, json, headers);
  }
}

/** The other types of an agent that lists all that it takes from outside are for the system's own agents and programs. */
function checkAskable(agent: AgentInfo, type: string): void {
  const types = outsideTypesOf(agent);
  if (types === undefined || types.includes(type)) return;
  const problem = `agent "${agent.name}" does not take ${quote(type)} over NATS, where it takes ${describeTypes(types)}`;
  throw new CallboardError('TYPE_NOT_ALLOWED', `${problem}. To allow it, add it to the \`types\` of a subscription.`);
}

function timeoutIn(headers: string): number {
  const given = TIMEOUT_HEADER.exec(headers)?.[1]?.trim();
  if (given === undefined) return DEFAULT_ASK_TIMEOUT_MS;
  if (/^[1-9]\d*$/.test(given) && Number(given) <= MAX_TIMEOUT_MS) return Number(given);
  const wanted = `a whole number from 1 to ${MAX_TIMEOUT_MS}`;
  throw new CallboardError('INVALID_OPTION', `the header Callboard-Timeout-Ms must be ${wanted}, not ${quote(given)}.`);
}

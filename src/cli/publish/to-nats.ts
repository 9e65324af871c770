import { setImmediate } from 'node:timers/promises';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { type EncodeOptions, encodeEvent } from '../../event/encode.js';
import { envelopeType } from '../../event/media-type.js';
import { connectToNats, type NatsOptions, natsClient } from '../../nats/connection.js';
import type { GoodEntry } from '../event-files.js';
import { captureOf } from './capturing-stream.js';
import type { Destination } from './destination.js';

const ACK_MS = 30_000;
/** JetStream's codes for a message, and for headers, over a stream's size limit. */
const TOO_LARGE = [10054, 10097];
const NO_RESPONDERS = 503;

const unheard = (name: string, subject: string): CallboardError =>
  new CallboardError(
    'NOT_FOUND',
    `${name} has no stream and no subscriber for ${quote(subject)}, so nobody got the events. ` +
      'Check the subject, or first start a node with `callboard run --nats`, which makes the stream. ' +
      'To publish whether or not anybody listens, add --no-durable.',
  );

function natsHeaders(fields: Record<string, string>) {
  const headers = natsClient().headers();
  for (const [name, value] of Object.entries(fields)) headers.set(name, value);
  return headers;
}

export async function toNats(
  server: NatsOptions,
  subject: string,
  {
    format,
    mode,
    jetstreamDomain,
    durable,
  }: EncodeOptions & { jetstreamDomain?: string | undefined; durable?: boolean },
): Promise<Destination> {
  // After a reconnection nobody could say which events had arrived.
  const connection = await connectToNats(server, { reconnect: false });
  const name = `NATS at ${connection.getServer()}`;
  const failure = (what: string) => new CallboardError('NATS_UNAVAILABLE', `${name} ${what}.`);
  const lost = connection.closed().then((error) => {
    throw failure(`closed the connection${error ? `: ${error.message}` : ''}`);
  });
  lost.catch(() => {});

  /** Resolves when all that the server has to say about what was sent so far has been heard. */
  async function catchUp(): Promise<void> {
    // A flush that is waiting when the connection closes for good is never settled by nats.js.
    await Promise.race([connection.flush().catch(() => lost), lost]);
    // The status of a refusal takes a few promises longer to arrive than the answer to the flush does.
    await setImmediate();
  }

  const capture = await captureOf(connection, subject, jetstreamDomain);
  // The question may have failed at its inbox, with its own refusal still to come. That must not pass for the events'.
  await catchUp();
  const acknowledged = capture === 'acknowledged';
  const caveat =
    capture === 'unknown'
      ? `NATS did not say whether a stream captures ${quote(subject)}, so the events may not be stored.`
      : `No stream captures ${quote(subject)}, so only those who were listening got the events.`;

  // The server reports a forbidden subject apart from the message, and keeps the connection.
  let refusal: CallboardError | undefined;
  void (async () => {
    for await (const status of connection.status()) {
      // A user who may not subscribe to an inbox may still publish.
      if (status.type !== 'error' || (status.error as { operation?: string }).operation === 'subscription') continue;
      refusal ??= failure(`refused the events: ${status.error.message}`);
    }
  })();

  // With JetStream, a subject that has neither a stream nor a subscriber most likely waits for a system's first start.
  // The server tells of that only for a message with a reply subject, so the first event gets one.
  let reply: string | undefined;
  if (durable !== false && (capture === 'none' || capture === 'unknown')) {
    reply = natsClient().createInbox();
    connection.subscribe(reply, {
      max: 1,
      callback(error, answer) {
        if (!error && answer.headers?.code === NO_RESPONDERS) refusal ??= unheard(name, subject);
      },
    });
  }

  const jsonHeaders = natsHeaders({ 'Content-Type': envelopeType('json') });
  function encode({ event, bytes }: GoodEntry) {
    // As the file has it, to the last digit of each number.
    if (format === 'json' && mode === 'structured') return { body: bytes, headers: jsonHeaders };
    const { body, headers } = encodeEvent(event, { format, mode });
    return { body, headers: natsHeaders(headers) };
  }

  /** Resolves with the reason if this event alone was refused. None is sent twice: it would come after later ones. */
  async function publish(entry: GoodEntry): Promise<string | undefined> {
    let ack: { error?: { err_code: number; description: string } };
    let sent = false;
    try {
      const { body, headers } = encode(entry);
      if (!acknowledged) {
        connection.publish(subject, body, { headers, ...(reply && { reply }) });
        reply = undefined;
        return undefined;
      }
      sent = true;
      ack = (await connection.request(subject, body, { headers, timeout: ACK_MS })).json();
    } catch (error) {
      if (connection.isClosed()) await lost;
      if (!sent || error instanceof natsClient().errors.InvalidArgumentError) return messageOf(error);
      throw refusal ?? failure(`did not acknowledge an event: ${messageOf(error)}`);
    }
    if (!ack.error || TOO_LARGE.includes(ack.error.err_code)) return ack.error?.description;
    throw failure(`did not store an event: ${ack.error.description}`);
  }

  return {
    name,
    caveat: acknowledged ? undefined : caveat,
    async send(entries) {
      const refused = new Map<GoodEntry, string>();
      for (const [index, reason] of (await Promise.all(entries.map(publish))).entries())
        if (reason !== undefined) refused.set(entries[index]!, reason);
      await catchUp();
      if (refusal) throw refusal;
      return refused;
    },
    close: () => connection.close(),
  };
}

import { setImmediate } from 'node:timers/promises';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { type EncodeOptions, encodeEvent } from '../../event/encode.js';
import { envelopeType } from '../../event/media-type.js';
import { connectToNats, type NatsOptions, natsClient } from '../../nats/connection.js';
import type { GoodEntry } from '../event-files.js';
import { isAcknowledged } from './capturing-stream.js';
import type { Destination } from './destination.js';

const ACK_MS = 30_000;
/** JetStream's codes for a message, and for headers, over a stream's size limit. */
const TOO_LARGE = [10054, 10097];

function natsHeaders(fields: Record<string, string>) {
  const headers = natsClient().headers();
  for (const [name, value] of Object.entries(fields)) headers.set(name, value);
  return headers;
}

export async function toNats(
  server: NatsOptions,
  subject: string,
  { format, mode, jetstreamDomain }: EncodeOptions & { jetstreamDomain?: string | undefined },
): Promise<Destination> {
  // After a reconnection nobody could say which events had arrived.
  const connection = await connectToNats(server, { reconnect: false });
  const name = `NATS at ${connection.getServer()}`;
  const failure = (what: string) => new CallboardError('NATS_UNAVAILABLE', `${name} ${what}.`);
  const lost = connection.closed().then((error) => {
    throw failure(`closed the connection${error ? `: ${error.message}` : ''}`);
  });
  lost.catch(() => {});

  const acknowledged = await isAcknowledged(connection, subject, jetstreamDomain);
  const caveat =
    acknowledged === false
      ? `No stream captures ${quote(subject)}, so only those who were listening got the events.`
      : `NATS did not say whether a stream captures ${quote(subject)}, so the events may not be stored.`;

  // The server reports a forbidden subject apart from the message, and keeps the connection.
  let refusal: CallboardError | undefined;
  void (async () => {
    for await (const status of connection.status()) {
      if (status.type === 'error') refusal ??= failure(`refused the events: ${status.error.message}`);
    }
  })();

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
      if (!acknowledged) return void connection.publish(subject, body, { headers });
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
      // A flush that is waiting when the connection closes for good is never settled by nats.js.
      await Promise.race([connection.flush().catch(() => lost), lost]);
      // The status of a refusal takes a few promises longer to arrive than the answer to the flush does.
      await setImmediate();
      if (refusal) throw refusal;
      return refused;
    },
    close: () => connection.close(),
  };
}

import type { Msg, NatsConnection, Subscription } from '@nats-io/transport-node';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { checkSettings, rules } from '../../base/settings.js';
import { toJson } from '../../event/to-json.js';
import { parseObject } from '../../http/bodies.js';
import { asHttpError } from '../../http/exchange.js';
import { IDENTITY_RULE, type Identity } from '../../identity/identity.js';
import { connectToNats, type NatsOptions } from '../../nats/connection.js';
import { withSvid } from '../../system/node-identity.js';
import type { Channel, ChannelHost } from './channel.js';
import { BUILT_IN } from './descriptors.js';
import { OPERATIONS, type Operation, Requests } from './requests.js';

const STOP_FLUSH_MS = 2000;

/**
 * Request and reply on `<system>-chat.<agent>.<caller>.<operation>`. NATS does not say who published, so the caller is a
 * token of the subject, and the server's permissions decide who may use which.
 *
 * @example
 * await startChannels(system, [natsChannel({ nats: 'nats://127.0.0.1:4222' })]);
 */
export function natsChannel(options: { nats: NatsOptions; identity?: Identity | undefined }): Channel {
  const known = { nats: rules.anything, identity: IDENTITY_RULE };
  checkSettings('INVALID_OPTION', 'natsChannel', options, known, ['nats']);
  let connection: NatsConnection | undefined;
  let subscriptions: Subscription[] = [];
  const open = new Set<Promise<void>>();
  return {
    descriptor: BUILT_IN.nats,
    async start(host) {
      const nats = await connectToNats(withSvid(options.nats, options.identity));
      const requests = new Requests(host);
      let refusal: CallboardError | undefined;
      const listen = (agent: string): Subscription =>
        // In a queue group, so that of several nodes one answers.
        nats.subscribe(`${host.system}-chat.${agent}.*.*`, {
          queue: 'chat',
          callback(error, message) {
            if (error) {
              refusal = new CallboardError(
                'NATS_UNAVAILABLE',
                `NATS refused the chat subscription of "${agent}": ${error.message}`,
              );
              return host.report('failed', refusal.message);
            }
            const work = answer(host, requests, agent, message).finally(() => open.delete(work));
            open.add(work);
          },
        });
      try {
        subscriptions = host.agents.map(listen);
        await nats.flush();
        if (refusal) throw refusal;
      } catch (error) {
        await nats.close();
        throw error;
      }
      connection = nats;
      void followStatus(nats, host);
    },
    async stop() {
      for (const subscription of subscriptions) subscription.unsubscribe();
      await Promise.all(open);
      // A flush waits for ever for a server that is down.
      const timer = setTimeout(() => connection?.close(), STOP_FLUSH_MS);
      await Promise.race([connection?.flush().catch(() => {}), connection?.closed()]);
      clearTimeout(timer);
      await connection?.close();
    },
  };
}

async function answer(host: ChannelHost, requests: Requests, agent: string, message: Msg): Promise<void> {
  const [caller, name] = message.subject.split('.').slice(-2) as [string, string];
  const respond = (value: unknown): void => void message.respond(toJson(value));
  try {
    if (!Object.hasOwn(OPERATIONS, name))
      throw new CallboardError(
        'NOT_FOUND',
        `there is no operation ${quote(name)}. Use ${Object.keys(OPERATIONS).join(', ')}.`,
      );
    const work = OPERATIONS[name as Operation](caller, parseObject(message.data));
    respond(await requests.answer({ agent, caller }, work));
  } catch (thrown) {
    const known = asHttpError(thrown);
    const error = {
      code: known?.code ?? 'INTERNAL',
      message: known?.message ?? "the request failed. The service's log says why.",
    };
    // A parser's message may quote the body.
    if (!known || !message.reply)
      host.logger.warn(
        { agent, caller, code: error.code, ...(!known && { reason: messageOf(thrown) }) },
        'a chat request failed',
      );
    try {
      respond({ error });
    } catch {
      // The connection has closed, so there is nobody to tell.
    }
  }
}

async function followStatus(nats: NatsConnection, host: ChannelHost): Promise<void> {
  for await (const status of nats.status()) {
    const { type } = status;
    if (type === 'error') host.logger.error({ reason: status.error.message }, 'NATS reported an error');
    if (type === 'disconnect') host.report('degraded', 'the connection to NATS is down');
    if (type === 'reconnect')
      await nats.flush().then(
        () => host.report('running'),
        () => {},
      );
  }
  host.report('failed', 'the connection to NATS is closed');
}

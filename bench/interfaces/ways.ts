// Each way by which a user reaches an actor. All but the embedded one lead to `callboard run` in another process.
import { randomUUID } from 'node:crypto';
import { jetstream } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { connectSystem, type System } from 'callboard';
import { freePort } from '../../test/support/opa.js';
import type { RunningContender, Surroundings } from '../calls/contender.js';
import { NumberedEvents } from '../calls/numbered-events.js';
import { startSystem } from '../contenders/callboard.js';
import { jsonClient } from '../json-client.js';
import { LOOPBACK } from '../peers/server-process.js';
import { ADDED, AGENT, type BasketEvent, basketModel, cloudEventJson, eventOf, PRICED, SUBJECT } from './basket.js';
import { startNode } from './command.js';
import type { Row, Way } from './contenders.js';

/** A little longer than the node waits for a reply. */
const NATS_TIMEOUT_MS = 35_000;

interface Connection {
  /** Resolves once the event cannot be lost. */
  send(key: string, event: BasketEvent): Promise<unknown>;
  ask(key: string, event: BasketEvent): Promise<unknown>;
  idle(): Promise<unknown>;
  contextOf(key: string): Promise<unknown>;
  close(): Promise<unknown>;
}

const byMethods = (system: System): Connection => ({
  send: (key, event) => system.send(AGENT, key, event),
  ask: (key, event) => system.ask(AGENT, key, event),
  idle: () => system.idle(),
  contextOf: async (key) => (await system.inspect(AGENT, key))?.context,
  close: () => system.stop(),
});

const WAYS: Record<Way, (surroundings: Surroundings, inFlight: number) => Promise<Connection>> = {
  embedded: async (surroundings) => byMethods(await startSystem(surroundings, { home: 'embedded', agents: 'basket' })),

  async client({ dataDir, natsUrl }) {
    const stopNode = await startNode(dataDir, ['--nats', natsUrl!]);
    const client = byMethods(await connectSystem({ nats: natsUrl!, logger: 'warn' }));
    return { ...client, close: () => client.close().finally(stopNode) };
  },

  async nats(surroundings, inFlight) {
    // NATS has no way to wait for a turn or to read an actor, so a client does those.
    const client = await WAYS.client(surroundings, inFlight);
    const connection = await connect({ servers: surroundings.natsUrl! });
    const streams = jetstream(connection, { timeout: NATS_TIMEOUT_MS });
    return {
      ...client,
      send: (key, event) => streams.publish(SUBJECT, cloudEventJson(key, event)),
      async ask(key, event) {
        const body = cloudEventJson(key, event);
        const response = await connection.request(`callboard.ask.${AGENT}`, body, { timeout: NATS_TIMEOUT_MS });
        if (response.headers?.get('Nats-Service-Error')) throw new Error(`an ask failed: ${response.string()}`);
        return response.json();
      },
      close: () => connection.close().finally(client.close),
    };
  },

  async http({ dataDir }, inFlight) {
    const port = await freePort();
    const token = randomUUID();
    const stopNode = await startNode(dataDir, ['--host', LOOPBACK, '--port', String(port)], { CALLBOARD_TOKEN: token });
    const api = jsonClient(new URL(`http://${LOOPBACK}:${port}`), inFlight, { Authorization: `Bearer ${token}` });
    return {
      send: (key, event) => api.request('/api/send', { agent: AGENT, key, event }),
      ask: async (key, event) =>
        (await api.request<{ reply: unknown }>('/api/ask', { agent: AGENT, key, event })).reply,
      idle: () => api.request('/api/idle', {}),
      contextOf: async (key) =>
        (await api.request<{ context: unknown }>(`/api/inspect?agent=${AGENT}&key=${key}`)).context,
      close() {
        api.close();
        return stopNode();
      },
    };
  },
};

export async function start(surroundings: Surroundings, { way, act, size, inFlight }: Row): Promise<RunningContender> {
  const connection = await WAYS[way](surroundings, inFlight);
  const events = new NumberedEvents(basketModel(size));
  const next = {
    send: () => events.send((key, seq) => connection.send(key, eventOf(ADDED, seq, size))),
    ask: () => events.ask((key, seq) => connection.ask(key, eventOf(PRICED, seq, size))),
  }[act];
  return {
    next,
    completeOne: next,
    settle: connection.idle,
    check: () => events.check(connection.contextOf),
    stop: connection.close,
  };
}

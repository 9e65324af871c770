import { realClock } from '../../clock.js';
import { isCallboardError } from '../../errors.js';
import { completeEvent } from '../../event/complete.js';
import { encodeEvent } from '../../event/encode.js';
import { MAX_LIST_LIMIT } from '../../http/api-routes.js';
import { awaitResult } from '../../node/result.js';
import type { ListOptions, Readiness } from '../../node/system.js';
import type { RemoteSystem } from '../../system/control.js';
import { errorOf, ServiceClient, type ServiceFlags } from './client.js';

function queryOf(options: object = {}): string {
  const present = Object.entries(options).filter(([, value]) => value !== undefined);
  const texts = present.map(([name, value]) => [name, value instanceof Date ? value.toJSON() : String(value)]);
  return `?${new URLSearchParams(Object.fromEntries(texts))}`;
}

/** A running service as a system. An approver is whom the token stands for, whatever `by` says. */
export function httpSystem(flags: ServiceFlags): RemoteSystem {
  const client = new ServiceClient(flags);
  const get = <Value>(path: string, options?: object) => client.call<Value>(`/api/${path}${queryOf(options)}`);
  const post = async (path: string, body: object = {}) => void (await client.call(`/api/${path}`, body));
  const id = encodeURIComponent;

  async function list<Item extends { id: string }>(path: string, options: ListOptions = {}): Promise<Item[]> {
    const { limit: wanted = 1000 } = options;
    const items: Item[] = [];
    for (;;) {
      const limit = Math.min(wanted - items.length, MAX_LIST_LIMIT);
      const page = await get<Item[]>(path, { ...options, limit, after: items.at(-1)?.id ?? options.after });
      if (items.push(...page) >= wanted || page.length < limit) return items;
    }
  }

  // Two requests may overtake each other, and replays must reach an actor in the order in which they were asked for.
  let earlier: Promise<unknown> = Promise.resolve();
  function inOrder(work: () => Promise<void>): Promise<void> {
    const done = earlier.then(work);
    earlier = done.catch(() => {});
    return done;
  }

  async function inspect(agent: string, key: string) {
    const answer = await client.request(`/api/inspect${queryOf({ agent, key })}`);
    if (answer.status === 200) return answer.value as never;
    if (answer.status === 404 && 'key' in (answer.value as object)) return undefined;
    throw errorOf(answer);
  }

  /** The service ends each wait before a proxy would, so a long one takes many requests. */
  async function output(agent: string, key: string, givenUp: AbortSignal): Promise<unknown> {
    for (;;) {
      try {
        return (await client.call<{ output: unknown }>('/api/result', { agent, key })).output;
      } catch (error) {
        if (givenUp.aborted || !isCallboardError(error) || error.code !== 'TIMEOUT') throw error;
      }
    }
  }

  return {
    send: (agent, key, event, options) => inOrder(() => post('send', { agent, key, event, id: options?.id })),
    start: (agent, key, { input, timeoutMs } = {}) => inOrder(() => post('start', { agent, key, input, timeoutMs })),
    result(agent, key, options) {
      const source = { wait: (signal: AbortSignal) => output(agent, key, signal), look: () => inspect(agent, key) };
      return awaitResult(realClock, { agent, key }, source, options);
    },
    resume: (agent, key) => post('resume', { agent, key }),
    publish: (subject, event, options) =>
      inOrder(async () => {
        const whole = completeEvent(event, { id: () => crypto.randomUUID(), source: '/callboard' });
        const { body } = encodeEvent({ ...whole, id: options?.id ?? whole.id });
        const answer = await client.request(`/events/${id(subject)}`, body, 'application/cloudevents+json');
        if (answer.status >= 300) throw errorOf(answer);
      }),
    async ask(agent, key, event, { id, timeoutMs } = {}) {
      return (await client.call<{ reply: unknown }>('/api/ask', { agent, key, event, id, timeoutMs })).reply;
    },
    inspect,
    actors: (options) => get('actors', options),
    idle: () => post('idle'),
    stats: () => get('stats'),
    nodes: () => get('nodes'),
    manifest: () => get('manifest'),
    readiness: async () => (await client.request('/readyz')).value as Readiness,
    deadLetters: {
      list: (options) => list('dead-letters', options),
      replay: (letter, options) => inOrder(() => post(`dead-letters/${id(letter)}/replay${queryOf(options)}`)),
      discard: (letter) => inOrder(() => post(`dead-letters/${id(letter)}/discard`)),
    },
    approvals: {
      list: (options) => list('approvals', options),
      decide: (call, { approve, reason }) => post(`approvals/${id(call)}`, { approve, reason }),
    },
    audit: { list: (options) => list('audit', options) },
    reloadPolicy: () => post('policy/reload'),
    close: async () => {},
  };
}

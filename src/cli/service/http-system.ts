import { realClock } from '../../base/clock.js';
import { isCallboardError } from '../../base/errors.js';
import { interruptible } from '../../base/streams.js';
import { completeEvent } from '../../event/complete.js';
import { encodeEvent } from '../../event/encode.js';
import type { RemoteSystem } from '../../system/operations/control.js';
import { type Call, faceOf, optionsIndex } from '../../system/operations/face.js';
import type { Methods, Operation } from '../../system/operations/operation.js';
import { awaitResult } from '../../system/operations/result.js';
import type { Readiness, WatchOptions } from '../../system/operations/system.js';
import { errorOf, ServiceClient, type ServiceFlags } from './client.js';

/** A running service as a system. A caller or an approver is whom the token stands for, whatever the options say. */
export function httpSystem(flags: ServiceFlags): RemoteSystem {
  const client = new ServiceClient(flags);

  async function request(operation: Operation<Call>, args: unknown[]): Promise<unknown> {
    const [method, pattern] = operation.http!.split(' ') as [string, string];
    const fields: Record<string, unknown> = {
      ...(args[optionsIndex(operation)] as object),
      signal: undefined,
      caller: undefined,
    };
    let path = pattern;
    for (const [at, name] of Object.keys(operation.params ?? {}).entries()) {
      if (pattern.includes(`:${name}`)) path = path.replace(`:${name}`, encodeURIComponent(args[at] as string));
      else fields[name] = args[at];
    }
    const value = await client.call(path, method === 'GET' && !operation.stored ? undefined : fields);
    return operation.field ? (value as Record<string, unknown>)[operation.field] : value;
  }

  // Two requests may overtake each other, and replays must reach an actor in the order in which they were asked for.
  let earlier: Promise<unknown> = Promise.resolve();
  function inOrder<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = earlier.then(work);
    earlier = done.catch(() => {});
    return done;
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

  const streamOf =
    (path: string) =>
    (agent: string, key: string, { signal }: WatchOptions = {}) =>
      interruptible(signal, (ended) => client.stream(path, { agent, key }, ended)) as AsyncIterableIterator<never>;

  const own: Partial<Methods> = {
    publish: (subject, event, options) =>
      inOrder(async () => {
        const whole = completeEvent(event, { id: () => crypto.randomUUID(), source: '/callboard' });
        const { body } = encodeEvent({ ...whole, id: options?.id ?? whole.id });
        const path = `/events/${encodeURIComponent(subject)}`;
        const answer = await client.request(path, body, 'application/cloudevents+json');
        if (answer.status >= 300) throw errorOf(answer);
      }),
    result(agent, key, options) {
      const wait = (signal: AbortSignal) => output(agent, key, signal);
      return awaitResult(realClock, { agent, key }, { wait, look: () => face.inspect(agent, key) }, options);
    },
    async inspect(agent, key, options) {
      const answer = await client.request('/api/inspect', JSON.stringify({ agent, key, ...options }));
      if (answer.status === 200) return answer.value as never;
      if (answer.status === 404 && 'key' in (answer.value as object)) return undefined;
      throw errorOf(answer);
    },
    async 'approvals.outcome'(id, { stale = false } = {}) {
      const answer = await client.request(`/api/approvals/${encodeURIComponent(id)}?stale=${stale}`);
      if (answer.status === 200) return answer.value as never;
      if (answer.status === 404 && 'id' in (answer.value as object)) return undefined;
      throw errorOf(answer);
    },
    watch: streamOf('/api/watch'),
    turns: streamOf('/api/turns'),
    drafts: streamOf('/api/drafts'),
    readiness: async () => (await client.request('/readyz')).value as Readiness,
  };

  // An ask is not held in order: its reply may depend on a later request.
  const face = faceOf(
    (operation) =>
      (...args) =>
        operation.effect === 'reads' || operation.field
          ? request(operation, args)
          : inOrder(() => request(operation, args)),
    own,
  );
  return { ...face, close: async () => {} };
}

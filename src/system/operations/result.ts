import type { ActorView } from '../../actor/view.js';
import { noActor, partitionOf } from '../../agent/keys.js';
import { afterLong, type Clock } from '../../base/clock.js';
import { deferred } from '../../base/deferred.js';
import { CallboardError, quote } from '../../base/errors.js';
import type { Backend } from '../node/backend.js';
import type { ResultOptions } from './system.js';

/** How long to wait before reporting a missing actor, because another actor's `startActor` may be on its way. */
const START_WAIT_MS = 1000;

/** How to wait for one actor's output, and to look at it meanwhile, from this node. */
export function resultSource(node: Backend, agent: string, key: string) {
  const partition = partitionOf(key, node.program.deps.partitions);
  return {
    async wait(signal: AbortSignal): Promise<unknown> {
      const waiter = node.program.newId();
      const forget = (): void => void node.input.run(partition, { op: 'forgetWaiter', waiter }).catch(() => {});
      signal.throwIfAborted();
      signal.addEventListener('abort', forget);
      try {
        return ((await node.input.run(partition, { op: 'result', agent, key, waiter })) as { output: unknown } | null)
          ?.output;
      } finally {
        signal.removeEventListener('abort', forget);
      }
    },
    look: () =>
      node.input.run(partition, { op: 'inspect', agent, key, details: false }) as Promise<ActorView | undefined>,
  };
}

/** Waits for the output, for as long as the options allow and only if there is such an actor. */
export async function awaitResult(
  clock: Clock,
  { agent, key }: { agent: string; key: string },
  source: ReturnType<typeof resultSource>,
  options: ResultOptions = {},
): Promise<unknown> {
  const { timeoutMs, signal } = options;
  signal?.throwIfAborted();
  const outcome = deferred<unknown>();
  const giveUp = new AbortController();
  const onAbort = (): void => outcome.reject(signal!.reason);
  let state = '';
  const look = async (): Promise<void> => {
    // `LIMIT_EXCEEDED` means that shards died during the read. That says nothing about the actor, so keep waiting.
    const view = await source
      .look()
      .catch((error) => (error?.code === 'LIMIT_EXCEEDED' ? null : Promise.reject(error)));
    if (view === undefined) throw noActor(agent, key);
    if (view?.failure) state = ` It has failed: ${view.failure.reason}`;
  };
  const timers = [
    clock.after(Math.min(START_WAIT_MS, (timeoutMs ?? Infinity) / 2), () => look().catch(outcome.reject)),
  ];
  const expire = (): void => {
    const late = `agent "${agent}", key ${quote(key)} did not finish within ${timeoutMs} ms (timeoutMs).${state}`;
    outcome.reject(new CallboardError('TIMEOUT', late));
  };
  if (timeoutMs !== undefined) timers.push(afterLong(clock, timeoutMs, expire));
  signal?.addEventListener('abort', onAbort);
  source.wait(giveUp.signal).then(outcome.resolve, outcome.reject);
  try {
    return await outcome.promise;
  } finally {
    for (const cancel of timers) cancel();
    signal?.removeEventListener('abort', onAbort);
    giveUp.abort();
  }
}

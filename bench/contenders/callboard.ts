import { createSystem, type System, type SystemOptions } from 'callboard';
import { AGENT, PROBE_ANSWERED } from '../machine.js';
import type { RunningContender, Surroundings } from './contender.js';

/** Where events come from and where state is kept. */
export type Home = 'memory' | 'embedded' | 'core' | 'jetstream';

export interface Setup
  extends Pick<
    SystemOptions,
    | 'workers'
    | 'traceSampleRatio'
    | 'nats'
    | 'passivateAfterMs'
    | 'maxActiveActors'
    | 'shardHeapMb'
    | 'policy'
    | 'services'
    | 'logger'
  > {
  home: Home;
  /** A module in ../agents. */
  agents?:
    | 'compiled'
    | 'keyed'
    | 'reference'
    | 'protobuf'
    | 'working'
    | 'weighed'
    | 'large'
    | 'orders'
    | 'features'
    | 'family'
    | 'basket'
    | 'shop'
    | 'chat';
}

export type Place = Partial<Pick<Surroundings, 'natsUrl' | 'dataDir'>>;

export function startSystem(
  { natsUrl, dataDir }: Place,
  { home, agents = 'compiled', ...options }: Setup,
): Promise<System> {
  const homes = {
    memory: { durable: false },
    embedded: { dataDir },
    core: { nats: natsUrl, durable: false },
    jetstream: { nats: natsUrl, dataDir },
  };
  const module = new URL(
    `../agents/${agents}.${agents === 'large' || agents === 'shop' ? 'js' : 'ts'}`,
    import.meta.url,
  );
  return createSystem({ agents: module, workers: 2, logger: 'warn', ...homes[home], ...options });
}

export async function start(surroundings: Surroundings, setup: Setup): Promise<RunningContender> {
  let system: System;
  /** Stats begin again with each system. */
  let processedBefore = 0;

  async function open() {
    system = await startSystem(surroundings, setup);
    system.subscribe(PROBE_ANSWERED, (event) => surroundings.onProbeAnswered((event.data as { seq: number }).seq));
  }

  await open();
  return {
    send: (event) => system.send(AGENT, event.subject, event),
    async pause() {
      processedBefore += (await system.stats()).processed;
      await system.stop();
    },
    async resume() {
      await open();
      return processedBefore + (await system.stats()).accepted;
    },
    async progress() {
      const { processed, duplicates, dropped, deadLettered } = await system.stats();
      return { processed: processedBefore + processed, lost: duplicates + dropped + deadLettered };
    },
    idle: () => system.idle(),
    inspect: (key) => system.inspect(AGENT, key),
    stop: () => system.stop(),
  };
}

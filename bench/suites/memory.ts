import type { Options } from '../options.js';
import { atMost, type Section, timesTheCost, whole } from '../output/section.js';
import { startChild } from '../processes/child.js';
import type { WeigherMethods } from '../processes/weigher.js';

type Kind = keyof WeigherMethods;

const LABELS: Record<Kind, string> = {
  xstate: 'live XState actor',
  decoded: 'callboard actor in use',
  idle: 'idle callboard actor',
};

export interface Memory {
  actors: number;
  bytesPerActor: Record<Kind, number>;
}

export async function measureMemory(options: Options): Promise<Memory> {
  console.error('Weighing actors');
  const actors = options.actors / 10;
  // The same number of events both times, so that what is kept for each event cancels out.
  const each = async (kind: Kind) =>
    ((await weigh(kind, actors, actors)) - (await weigh(kind, actors / 10, actors))) / (actors - actors / 10);
  return {
    actors,
    bytesPerActor: { xstate: await each('xstate'), decoded: await each('decoded'), idle: await each('idle') },
  };
}

function weigh(kind: Kind, actors: number, count: number): Promise<number> {
  const module = new URL('../processes/weigher.ts', import.meta.url);
  const child = startChild<WeigherMethods>(kind, module, { nodeFlags: ['--expose-gc'] });
  return child.call(kind, { first: 0, count, actors }).finally(() => child.end());
}

export function memorySection({ actors, bytesPerActor }: Memory): Section {
  const toXState = (kind: Kind) => bytesPerActor[kind] / bytesPerActor.xstate;
  return {
    title: 'Memory for one actor',
    headings: ['', 'bytes', 'to XState'],
    rows: (Object.keys(LABELS) as Kind[]).map((kind) => [
      LABELS[kind],
      whole(bytesPerActor[kind]),
      timesTheCost(toXState(kind)),
    ]),
    notes: [`With ${whole(actors)} actors, each with its key and context.`],
    targets: [atMost(0.1, 'bytes of an idle actor to a live XState actor', toXState('idle'))],
  };
}

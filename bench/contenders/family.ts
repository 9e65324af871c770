import { familyModel } from '../features/family-model.js';
import type { Contender } from './contender.js';

const shared = { wire: 'json', model: familyModel } as const;

/** They belong to the features suite, but need a producer in another process, as the throughput suite's do. */
export const FAMILY_CONTENDERS: Contender[] = [
  {
    ...shared,
    name: 'children-baseline',
    description: 'a parent with ten children, in the hand-rolled stack',
    share: 0.15,
    async start(surroundings) {
      const [{ start }, { family }] = await Promise.all([import('./baseline.js'), import('../features/family.js')]);
      return start(surroundings, family);
    },
  },
  {
    ...shared,
    name: 'children',
    description: 'the same machine in callboard, on core NATS with the key in the body',
    share: 0.3,
    target: { against: 'children-baseline', ratio: 3 },
    start: async (surroundings) =>
      (await import('./callboard.js')).start(surroundings, { home: 'core', agents: 'family' }),
  },
];

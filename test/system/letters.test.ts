import { expect, it } from 'vitest';
import { Harness } from '../../src/testing/harness.js';
import { loadAgents, resolveTestOptions } from '../../src/testing/options.js';
import { expectBalanced } from '../support/systems.js';
import { fixture, seenBy } from './support.js';

it.each(['{"agent":', 'null', '{"agent":"list","key":7}', '{"$":"Unheard","v":""}'])(
  'makes a dead letter of the unreadable message to an actor %s, and goes on',
  async (text) => {
    const agents = fixture('agents.js');
    const harness = new Harness(resolveTestOptions({ agents }), () => false);
    const settled = async <Result>(work: Promise<Result>) => (await Promise.all([work, harness.settle()]))[0];
    await settled(harness.restart(0, await loadAgents(agents)));
    await harness.persist(async ({ node, system }) => {
      await settled(node.input.submit({ kind: 'letter', key: 'k', text, counted: true, hops: 0 }));
      await settled(system.send('list', 'k', { type: 'add', data: 1 }));
      expect(await settled(seenBy(system, 'list', 'k'))).toEqual([1]);
      const letters = await settled(system.deadLetters.list());
      expect(letters).toMatchObject([{ code: 'INVALID_EVENT', bytes: new TextEncoder().encode(text) }]);
      expectBalanced(await system.stats());
    });
  },
);

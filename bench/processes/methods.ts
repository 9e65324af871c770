// The system of the methods suite, at one size.
import assert from 'node:assert/strict';
import type { System } from 'callboard';
import { type Home, type Place, startSystem } from '../contenders/callboard.js';
import { finding } from '../methods/finding.js';
import { following } from '../methods/following.js';
import { operating } from '../methods/operating.js';
import { Orders, type Sizes } from '../methods/orders.js';
import { type Figure, type Figures, timed } from '../methods/timing.js';
import { serve } from './child.js';

let system: System;
let figures: Figures;

async function* measure(orders: Orders, dataDir: string, start: () => Promise<System>): Figures {
  yield* finding(orders);
  yield* following(orders);
  yield* operating(orders, dataDir);

  await system.stop();
  process.env.SHOP_VERSION = '2';
  const { total, rare, purged } = orders;
  const ms = await timed(
    async () => (await start()).count({ agent: 'order' }),
    ({ states }) => assert.deepEqual(states, { closed: rare, disputed: rare, pending: total - 2 * rare - purged }),
  );
  yield { name: '`createSystem` and `count` after a migration, once', ms };
}

const methods = {
  async fill(home: Home, place: Place, sizes: Sizes) {
    // The dead letters are meant, and would each be a warning.
    const start = async () => (system = await startSystem(place, { home, agents: 'shop', logger: 'error' }));
    const orders = new Orders(await start(), sizes);
    await orders.fill();
    figures = measure(orders, place.dataDir!, start);
  },

  next: async (): Promise<Figure | undefined> => (await figures.next()).value,
};

export type MethodsProcess = typeof methods;

serve(methods, () => system?.stop());

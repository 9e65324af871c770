import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { type Home, startSystem } from '../contenders/callboard.js';
import { checkAuditTrail, checkOrdersDone } from './check-orders.js';
import type { RunningContender, Surroundings } from './contender.js';
import { ORDER_AGENT, ORDER_PLACED, type Order, orderKey } from './order.js';
import { plainEvents } from './plain-events.js';
import { policy } from './policy.js';

/** Orders on callboard. The policy is compiled Rego if the surroundings have a `program` to compile it with. */
export async function start(surroundings: Surroundings, home: Home): Promise<RunningContender> {
  const { tally, dataDir, program: opa } = surroundings;
  const system = await startSystem(surroundings, {
    home,
    agents: 'orders',
    policy: opa ? compilePolicy(opa, dataDir) : policy,
    services: { tally },
  });
  const events = plainEvents(system);
  const place = (order: Order) => system.send(ORDER_AGENT, orderKey(order.number), { type: ORDER_PLACED, data: order });

  return {
    next: () => tally.untilLastStep(place),
    settle: () => system.idle(),
    async completeOne() {
      const order = tally.open();
      await place(order);
      await system.result(ORDER_AGENT, orderKey(order.number));
    },
    sendEvent: events.send,
    async check() {
      await checkOrdersDone(system, tally.count);
      for (const number of tally.samples()) await checkAuditTrail(system, number);
      await events.check();
    },
    stop: () => system.stop(),
  };
}

function compilePolicy(opa: string, folder: string): string {
  const bundle = join(folder, 'policy.tar.gz');
  execFileSync(opa, ['build', '-t', 'wasm', '-e', 'callboard/decision', '-o', bundle, 'policy.rego'], {
    cwd: new URL('.', import.meta.url),
  });
  return bundle;
}

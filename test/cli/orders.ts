import { startSystem } from '../support/systems.js';
import { fromRoot } from './child.js';

export const ORDERS = fromRoot('test/cli/fixtures/orders.js');

export const startOrders = (options: object = {}) =>
  startSystem({ agents: ORDERS, workers: 1, policy: () => ({ effect: 'allow' }), ...options });

/** Resolves with the id of the dead letter of an `open` that was overtaken. */
export async function overtake(system: any, key: string): Promise<string> {
  for (const type of ['hold', 'open', 'cancel']) await system.send('latch', key, { type });
  await system.idle();
  return (await system.deadLetters.list()).find((letter: any) => letter.key === key).id;
}

/** The actor fails until there is a file at `path`. */
export async function fail(system: any, path: string): Promise<void> {
  await system.send('flaky', path, { type: 'go', data: {} });
  await system.idle();
}

import { expect, it } from 'vitest';
import { scratchFolder, startSystem } from '../support/systems.js';
import { cli, fromRoot } from './child.js';

it('keeps what the agents print out of the result of `subscriptions remove`', { tags: 'slow' }, async () => {
  const dataDir = scratchFolder();
  const system = await startSystem({ agents: fromRoot('test/cli/fixtures/agents.js'), dataDir, workers: 1 });
  system.subscribe('lamp.dimmed', () => {}, { durable: 'lamps' });
  await expect.poll(() => system.subscriptions.list()).toHaveLength(1);
  await system.stop();
  const agents = fromRoot('test/cli/fixtures/noisy-agents.js');
  const removed = await cli(['subscriptions', 'remove', 'lamps', '--data-dir', dataDir, '--agents', agents, '--json']);
  expect(removed.json()).toEqual({ removed: 'lamps' });
  expect(removed.stderr).toContain('loading');
});

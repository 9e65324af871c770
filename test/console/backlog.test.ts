import { expect, it, onTestFinished } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { handlerOf, serve, tokenOf } from '../http/support.js';
import { startSystem, upTo } from '../support/systems.js';
import { goTo, openPage, shows } from './browser.js';

it('shows every view while the shard has ten minutes of events waiting', async () => {
  const system = await startSystem({ agents: fromRoot('test/system/fixtures/slow.js'), workers: 1 });
  onTestFinished(() => system.stop({ timeoutMs: 0 }));
  await system.send('meter', 'busy', { type: 'work', data: { ms: 0 } });
  for (const _ of upTo(6000)) system.send('meter', 'busy', { type: 'work', data: { ms: 100 } }).catch(() => {});

  const page = await openPage(`${await serve(handlerOf(system))}/#token=${tokenOf('ana')}`);
  const views = {
    Approvals: 'Nothing waits for approval',
    'Dead letters': 'There are no dead letters',
    'Audit trail': 'There are no such records',
    Actors: 'busy',
  };
  for (const [view, text] of Object.entries(views)) {
    await goTo(page, view);
    await shows(page.getByRole('main'), text);
  }
  await page.getByRole('link', { name: 'busy' }).click();
  await shows(page.getByRole('main'), /"count": \d+/);
  expect((await system.stats()).pending).toBeGreaterThan(0);
}, 120_000);

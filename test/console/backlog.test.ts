// @module-tag slow
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { useServer } from '../cluster/support.js';
import { handlerOf, tokenOf } from '../http/support.js';
import { startSystem, upTo } from '../support/systems.js';
import { goTo, openPage, serveConsole, shows } from './browser.js';

const rig = useServer();
beforeEach(() => rig.reset());

const options = { agents: fromRoot('test/system/fixtures/slow.js'), workers: 1 };
const EVENTS = 104_000;

it.each([
  ["in the embedded store's mailboxes", () => startSystem(options), 13],
  ["in a cluster's input stream", () => rig.node(options), EVENTS],
])('shows every view while 100,000 events wait %s', { timeout: 180_000 }, async (_, start, keys) => {
  const system = await start();
  onTestFinished(() => system.stop({ timeoutMs: 0 }));
  await system.send('meter', 'busy', { type: 'work', data: { ms: 0 } });
  await Promise.all(upTo(EVENTS).map((n) => system.send('meter', `k${n % keys}`, { type: 'work', data: { ms: 50 } })));

  const page = await openPage(`${await serveConsole(handlerOf(system))}/#token=${tokenOf('ana')}`);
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
  expect((await system.stats()).processed).toBeLessThan(EVENTS - 100_000);
});

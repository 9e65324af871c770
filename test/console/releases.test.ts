// @module-tag slow
import { expect, it } from 'vitest';
import { fixture, useServer } from '../cluster/support.js';
import { handlerOf } from '../http/support.js';
import { answer, confirm, goTo, openView, region, serveConsole, shows } from './browser.js';

const rig = useServer();

it('shows releases, kept events and parked actors, promotes and rolls back, and names each node beside its figures', async () => {
  const old = await rig.node({ agents: fixture('shop.js'), release: 'v1' });
  await rig.node({ agents: fixture('shop-next.js'), release: 'v2', share: 0.25 });
  const page = await openView(await serveConsole(handlerOf(old)), 'ana', 'releases');
  const release = (name: string) => page.getByRole('article', { name: `Release ${name}` });
  await shows(release('v2'), /leading, with 25%1 node · 1 partition/);
  await release('v2').getByRole('button', { name: 'Promote' }).click();
  await page.getByLabel('share').press('ControlOrMeta+a');
  await page.keyboard.type('50');
  await answer(page, 'Promote');
  await shows(release('v2'), /leading, with 50%1 node · 2 partitions/);
  await confirm(release('v1'), 'Roll back to this', 'Roll back');
  await shows(release('v1'), /leading1 node · 4 partitions/);
  await shows(release('v2'), 'rolled back');

  for (const type of ['add', 'refund']) await rig.produce('accounts.x', { type, subject: 'k1', data: 1 });
  await shows(region(page, 'Kept events'), '1 event of account, for the type refundtaken by v2');
  await region(page, 'Kept events').getByRole('link').click();
  await page.getByRole('link', { name: 'k1' }).click();
  await shows(region(page, 'Status'), /Parked.*refund/);

  await goTo(page, 'Overview');
  for (const { id } of await old.nodes()) {
    await shows(page.getByRole('article').filter({ hasText: id }), /by this node alone, since it started at \d\d:\d\d/);
  }
  expect(await old.audit.list({ kind: 'operation' })).toMatchObject([
    { outcome: 'promote', caller: 'ana' },
    { outcome: 'rollback', caller: 'ana' },
  ]);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { fail, overtake, startOrders } from '../cli/orders.js';
import { handlerOf } from '../http/support.js';
import { scratchFolder } from '../support/systems.js';
import { confirm, openView, region, serveConsole, shows } from './browser.js';

const system = await startOrders();
const url = await serveConsole(handlerOf(system));

it("shows an actor's children and, once it is done, its status and output", { tags: 'slow' }, async () => {
  await system.start('order', 'o1', { input: { items: ['tea'] } });
  const page = await openView(url, 'view', 'actors?agent=order&key=o1');
  await shows(page.getByRole('region', { name: 'Children' }), /delivery waiting delivery › tracker/);
  await region(page, 'Children').getByText('delivery').first().click();
  await shows(region(page, 'Children').locator('.leaf.active'), 'waitinginvoke');
  await shows(page.getByRole('region', { name: 'Statechart' }), 'child courier');
  await system.send('order', 'o1', { type: 'pay', id: 'r1' });
  await shows(page.getByRole('region', { name: 'Output' }), '"receipt": "r1"');
  await page.goto(`${url}/#/actors?agent=order`);
  await shows(page.getByRole('region', { name: 'Actors of order' }), 'o1paiddone');
});

it('shows why an actor has failed, as text, and lets only an operator resume it', { tags: 'slow' }, async () => {
  const key = join(scratchFolder(), 'mended');
  await fail(system, key);
  const view = `actors?${new URLSearchParams({ agent: 'flaky', key })}`;
  const viewer = await openView(url, 'view', view);
  await shows(viewer.getByRole('region', { name: 'Status' }), /Failed.*<b>not<\/b> mended\\u\{1b\}.*right to operate/s);
  expect(await viewer.getByRole('button', { name: 'Resume' }).count()).toBe(0);

  const page = await openView(url, 'ana', view);
  await page.getByRole('button', { name: 'Resume' }).waitFor();
  writeFileSync(key, '');
  await page.getByRole('button', { name: 'Resume' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Resume' }).click();
  await shows(page.getByRole('status'), 'Resumed');
  await page.getByRole('region', { name: 'Status' }).waitFor({ state: 'detached' });
  expect(await system.inspect('flaky', key)).toMatchObject({ status: 'active', value: 'idle' });
});

it('leads from the overview to the failed actors, and resumes one in the list', { tags: 'slow' }, async () => {
  const key = join(scratchFolder(), 'listed');
  await fail(system, key);
  const page = await openView(url, 'ana', 'overview');
  await page.getByRole('link', { name: '1 failed actor' }).click();
  await shows(region(page, 'All actors'), `flaky / ${key}`);
  writeFileSync(key, '');
  await confirm(region(page, 'All actors'), 'Resume');
  await shows(region(page, 'All actors'), 'There are none');
  expect(await system.audit.list({ key, kind: 'operation' })).toMatchObject([{ outcome: 'resume', caller: 'ana' }]);
});

it('warns before it forces the replay of an overtaken event', async () => {
  await overtake(system, 'l1');
  const page = await openView(url, 'ana', 'dead-letters');
  await page.getByRole('article').getByRole('button', { name: 'Replay' }).click();
  await shows(page.getByRole('dialog'), 'could undo');
  expect(await system.inspect('latch', 'l1')).toMatchObject({ value: 'shut' });
  await page.getByRole('dialog').getByRole('button', { name: 'Force replay' }).click();
  await shows(page.getByRole('status'), 'Replayed');
  expect(await system.inspect('latch', 'l1')).toMatchObject({ value: 'opened' });
});

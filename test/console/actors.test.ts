// @module-tag slow
import { expect, it } from 'vitest';
import { handlerOf } from '../http/support.js';
import { eventually, upTo } from '../support/systems.js';
import { answer, confirm, goTo, openView, region, serveConsole, shows } from './browser.js';
import { startDoors } from './doors.js';

const { system, request } = await startDoors();
const url = await serveConsole(handlerOf(system));

async function send(key: string, ...types: string[]): Promise<void> {
  for (const type of types) await system.send('door', key, { type });
}

it('counts actors on the statechart, and lists those of a state page by page or by a part of the key', async () => {
  await Promise.all([...upTo(60).map((n) => send(`Hall ${100 + n}`, 'force')), send('Haupttür', 'shut')]);
  const page = await openView(url, 'view', 'actors?agent=door');
  const keys = region(page, 'Actors of door').getByRole('listitem').getByRole('link');
  await page.getByRole('link', { name: 'locked: 1 actor' }).waitFor();
  await page.getByRole('link', { name: 'open: 60 actors' }).waitFor();
  await page.getByRole('link', { name: 'open.alarmed: 60 actors' }).click();
  await shows(keys, /^Hall 101\n(.*\n){48}Hall 150$/);
  await page.getByRole('link', { name: 'Next' }).click();
  await shows(keys, /^Hall 151\n(.*\n){8}Hall 160$/);

  await send('Hall 160', 'shut');
  await page.getByRole('link', { name: 'locked: 2 actors' }).waitFor();
  await page.getByRole('combobox', { name: 'State' }).selectOption({ label: 'locked (2)' });
  await shows(keys, /^Hall 160\nHaupttür$/);
  await page.getByLabel('Key').fill('TÜR');
  await page.keyboard.press('Enter');
  await shows(keys, /^Haupttür$/);
  await page.getByRole('link', { name: 'all 61' }).click();
  await shows(keys, /^Hall 101\n/);
  await page.getByRole('link', { name: '#loud 59' }).click();
  await shows(region(page, 'Actors of door'), 'tagged loud');
});

it('lights the chart at each step of the history', async () => {
  await send('told', 'force', 'request', 'shut');
  const page = await openView(url, 'view', 'actors?agent=door&key=told');
  const [lit, left] = [page.locator('.state.active:not(.root) > .name'), page.locator('.state.left > .name')];
  await shows(region(page, 'History'), /shut.*open\.alarmed → locked.*request.*ignored.*force.*→ open\.alarmed/);
  await shows(lit, /^locked$/);
  await page.getByRole('radio', { name: 'request' }).check();
  await shows(lit, /^open\nalarmed$/);
  await shows(region(page, 'Step'), /request.*ignored/);
  await page.keyboard.press('ArrowUp');
  await shows(lit, /^locked$/);
  await shows(left, /^open\nalarmed$/);

  await send('told', 'force');
  await page.getByRole('button', { name: 'Later' }).click();
  await shows(lit, /^open\nalarmed$/);
});

it('lists a call that many notes have followed, and pages through a long history', async () => {
  await system.approvals.decide(await request('noted'), { approve: true, by: 'ana' });
  await eventually(async () => expect((await system.inspect('door', 'noted'))!.value).toEqual({ open: 'quiet' }));
  await send('noted', ...upTo(55).map(() => 'note'));
  const page = await openView(url, 'view', 'actors?agent=door&key=noted');
  await shows(region(page, 'Recent calls'), 'door.unlocksucceeded');
  await page.getByRole('button', { name: 'Older' }).click();
  await page.getByRole('radio', { name: 'request' }).check();
  await region(page, 'Step').getByRole('link', { name: 'door.unlock' }).click();
  await shows(page.getByRole('main'), /The steps of one call.*succeeded/);
});

it('purges an actor after asking twice, and names the operator in the audit trail', async () => {
  await send('erased', 'force');
  const page = await openView(url, 'ana', 'actors?agent=door&key=erased');
  await confirm(page.getByRole('main'), 'Purge', 'Go on');
  await answer(page, 'Purge');
  await page.getByRole('checkbox').check();
  expect(await system.inspect('door', 'erased')).toBeDefined();
  await answer(page, 'Purge');
  await shows(page.getByRole('status'), 'Purged door / erased');
  expect(await system.inspect('door', 'erased')).toBeUndefined();
  await goTo(page, 'Audit trail');
  await shows(page.getByRole('row'), /purge operation.*ana/);
});

// @module-tag slow
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { handlerOf, startAgents, tokenOf } from '../http/support.js';
import { eventually } from '../support/systems.js';
import { confirm, goTo, openPage, PHONE, serveConsole, shows, signIn } from './browser.js';

const MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>';

const system = await startAgents();
const url = `${await serveConsole(handlerOf(system, { prefix: '/ops' }))}/ops`;

const openAs = (name: string, options?: object) => openPage(`${url}/#token=${tokenOf(name)}`, options);
const raise = (key: string, note = '') => system.send('security', key, { type: 'incident.raised', data: { note } });
const decisionOn = async (key: string) => (await system.audit.list({ key })).find(({ kind }) => kind === 'approval');

async function tabTo(page: Page, text: string, key = 'Tab'): Promise<void> {
  for (let presses = 0; presses < 30; presses++) {
    await page.keyboard.press(key);
    if (
      (await page.evaluate('document.activeElement.matches("a, button") && document.activeElement.textContent')) ===
      text
    )
      return;
  }
  throw new Error(`the Tab key never reaches "${text}"`);
}

it('signs in, approves and signs out by keyboard alone', async () => {
  await raise('keyboard');
  const page = await openPage(url);
  await signIn(page, 'not-a-token');
  await shows(page.getByRole('alert'), 'not known');
  await signIn(page, tokenOf('ana'));
  await shows(page.getByRole('navigation'), 'Approvals1');
  await tabTo(page, 'Approvals1', 'Shift+Tab');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('article'), /building\.lockdown1[45] min \d+ s left.*a lockdown needs a person.*keyboard/);
  await tabTo(page, 'Approve');
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').waitFor();
  expect(await decisionOn('keyboard')).toBeUndefined();
  await tabTo(page, 'Approve');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('main'), 'Nothing waits');
  expect(await decisionOn('keyboard')).toMatchObject({ outcome: 'approved', approver: 'ana' });
  await tabTo(page, 'Sign out', 'Shift+Tab');
  await page.keyboard.press('Enter');
  await page.reload();
  await page.getByLabel('Token').waitFor();
});

it('lets a guard reject on a phone, shows event text as text, and fits every view on the screen', async () => {
  const key = `${MARKUP}${'long'.repeat(40)}`;
  const page = await openAs('ana', PHONE);
  await goTo(page, 'Approvals');
  expect(page.url()).not.toContain('token');
  await raise(key, `${MARKUP} \u202e7 rood`);
  await system.send('echo', key, { type: 'echo.broken', data: MARKUP });
  await shows(page.getByRole('article'), `${MARKUP} \\u{202e}7 rood`);

  const fits = async (text: string) => {
    await shows(page.getByRole('main'), text);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(PHONE.viewport.width);
    expect(await page.locator('main img, main b').count()).toBe(0);
  };
  await fits(MARKUP);
  const reject = page.getByRole('button', { name: 'Reject' });
  expect((await reject.boundingBox())!.height).toBeGreaterThanOrEqual(44);
  await reject.click();
  await page.getByLabel('Reason').fill('a false alarm');
  await page.getByRole('dialog').getByRole('button', { name: 'Reject' }).click();
  await shows(page.getByRole('status'), 'Rejected building.lockdown as ana');
  expect(await decisionOn(key)).toMatchObject({ outcome: 'rejected', reason: 'a false alarm' });

  await goTo(page, 'Audit trail');
  await fits('a false alarm');
  await page.getByRole('link', { name: 'longlong' }).first().click();
  await fits('alert.refused');
  await goTo(page, 'Dead letters');
  await fits(`broken by ${MARKUP}`);
  await goTo(page, 'Overview');
  await fits('incidents.>');
  await goTo(page, 'Actors');
  await fits('longlong');
  await goTo(page, 'Releases');
  await fits('leading');
});

it("lights an actor's state, and follows it", async () => {
  await raise('lit', 'smoke');
  const page = await openAs('view');
  await goTo(page, 'Actors');
  await page.getByRole('combobox', { name: 'Agent' }).selectOption('security');
  await page.getByRole('link', { name: 'lit', exact: true }).click();
  const lit = page.locator('.state.active:not(.root) > .name');
  await shows(lit, /^alert\nasking$/);
  await shows(page.getByRole('region', { name: 'Timers' }), /alertin (1 h|59 min)/);
  await shows(page.getByRole('region', { name: 'Context' }), '"note": "smoke"');
  await shows(page.getByRole('region', { name: 'Recent calls' }), 'building.lockdownrequire_approval');

  const approval = (await system.approvals.list()).find(({ key }) => key === 'lit');
  await system.approvals.decide(approval!.id, { approve: true, by: 'test' });
  await shows(lit, /^alert\nlocked$/);
  const box = async (state: string) => (await page.locator(`[data-state=${state}] > rect`).boundingBox())!;
  const [calm, alert, asking, locked] = await Promise.all(['calm', 'alert', 'asking', 'locked'].map(box));
  const edges = [
    calm!.y + calm!.height,
    alert!.y,
    asking!.y,
    asking!.y + asking!.height,
    locked!.y,
    alert!.y + alert!.height,
  ];
  expect(edges).toEqual(edges.toSorted((a, b) => a - b));
});

it('replays and discards a dead letter, and offers each caller only what they may do', async () => {
  for (const { id } of await system.deadLetters.list()) await system.deadLetters.discard(id);
  await system.send('echo', 'broken', { type: 'echo.broken', data: 'a test' });
  const [{ id }] = (await system.deadLetters.list()) as [any];
  const viewer = await openAs('view');
  await goTo(viewer, 'Dead letters');
  await shows(viewer.getByRole('article'), 'broken by a test');
  expect(
    await viewer
      .getByRole('main')
      .getByRole('button', { name: /Replay|Discard/ })
      .count(),
  ).toBe(0);

  const page = await openAs('operate');
  await shows(page.getByRole('navigation'), /^Dead letters$/);
  await confirm(page.getByRole('article'), 'Replay');
  await page.getByLabel(`Dead letter ${id}`).waitFor({ state: 'detached' });
  await confirm(page.getByRole('article'), 'Discard');
  await shows(page.getByRole('main'), 'There are no dead letters');
  expect(await system.deadLetters.list()).toEqual([]);
});

it('charts what happens, lists many actors, and says when the service is not ready', async () => {
  await Promise.all(Array.from({ length: 300 }, (_, n) => system.send('echo', `k${n}`, { type: 'echo.said' })));
  const page = await openAs('view');
  await page.getByRole('img', { name: /^Throughput since .*, at most [1-9]/ }).waitFor();
  await shows(page.getByRole('region', { name: 'Nodes and shards' }), `processed${(await system.stats()).processed}`);
  await shows(page.getByRole('listitem'), 'shard 0 · 16 partitions');
  await page.getByRole('link', { name: 'echo', exact: true }).click();
  await eventually(async () => expect(await page.locator('.rows li').count()).toBe(50));
  await page.getByLabel('Key').fill('k299');
  await page.getByRole('button', { name: 'Open' }).click();
  await shows(page.getByRole('region', { name: 'Context' }), '"count": 1');
  await system.stop();
  await shows(page.getByRole('alert'), 'Not ready: the system is stopping');
});

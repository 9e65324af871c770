// @module-tag slow
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { handlerOf, tokenOf } from '../http/support.js';
import { upTo } from '../support/systems.js';
import { answer, confirm, openPage, openTab, openView, serveConsole, shows, signIn } from './browser.js';
import { startDoors } from './doors.js';

const { system, request } = await startDoors();
const rights = ['view', 'approve'] as const;
const guests = new Set<string | undefined>();
const handler = handlerOf(system, {
  authenticators: [
    ({ bearer }) => (guests.has(bearer) ? { name: 'guest', rights } : undefined),
    ({ headers }) => (headers.cookie ? { name: headers.cookie.replace('user=', ''), rights } : undefined),
  ],
});
let failures = 0;
const url = await serveConsole((incoming, response) => {
  if (incoming.url === '/api/me' && failures-- > 0) response.writeHead(502).end();
  else handler(incoming, response);
});

const names = (page: Page, name: string) => shows(page.locator('.who [title]'), new RegExp(`^${name}$`));
const approverOf = async (key: string) => (await system.audit.list({ key, kind: 'approval' }))[0]?.approver;

async function signInForGood(page: Page, name: string): Promise<void> {
  await page.getByLabel('Stay signed in').check();
  await signIn(page, tokenOf(name));
  await names(page, name);
}

it('acts as the person whom the tab names, whoever signs in in another', async () => {
  const first = await openPage(`${url}/#/approvals`);
  const second = await openTab(`${url}/#/approvals`, first.context());
  await signInForGood(first, 'ana');
  await signInForGood(second, 'approve');
  await request('tabs');
  await confirm(first.getByRole('article'), 'Approve');
  await shows(first.getByRole('status'), 'as ana');
  expect(await approverOf('tabs')).toBe('ana');

  const third = await openTab(`${url}/`, first.context());
  await names(third, 'approve');
  await second.getByRole('button', { name: 'Sign out' }).click();
  await shows(third.getByRole('alert'), 'signed out in another tab');
  await names(first, 'ana');
});

it("does not act as another person when the browser's session has become theirs", async () => {
  const page = await openPage(`${url}/`);
  await page.evaluate('document.cookie = "user=cleo"');
  await page.goto(`${url}/#/approvals`);
  await page.reload();
  await request('cookies');
  await page.getByRole('button', { name: 'Approve' }).click();
  await page.evaluate('document.cookie = "user=dev"');
  await answer(page, 'Approve');
  await names(page, 'dev');
  await shows(page.getByRole('alert'), 'now signed in as "dev"');
  expect(await approverOf('cookies')).toBeUndefined();
  await confirm(page.getByRole('article'), 'Approve');
  await shows(page.getByRole('status'), 'as dev');
});

it('stays signed in through a failed request at load, and through an outdated link', async () => {
  const page = await openPage(`${url}/`);
  await signInForGood(page, 'ana');
  failures = 1;
  await page.reload();
  await names(page, 'ana');
  expect(failures).toBeLessThan(0);

  const linked = await openTab(`${url}/#token=${tokenOf('outdated')}`, page.context());
  await shows(linked.getByRole('alert'), /token in that link was refused.*signed in as ana/);
  await page.reload();
  await names(page, 'ana');
});

it('signs out, and says why, when its token is removed', async () => {
  guests.add(tokenOf('guest'));
  const page = await openView(url, 'guest', 'approvals');
  await shows(page.getByRole('main'), 'Nothing waits');
  guests.clear();
  await shows(page.getByRole('alert'), /no longer accepts your token.*not known/);
  await page.getByLabel('Token').waitFor();
});

it('keeps more tabs current than a browser has connections', { timeout: 120_000 }, async () => {
  const first = await openPage(`${url}/#/approvals`);
  await signInForGood(first, 'approve');
  const tabs = [first];
  for (const _ of upTo(7)) tabs.push(await openTab(`${url}/#/approvals`, first.context()));
  await request('everywhere');
  for (const tab of tabs) await shows(tab.getByRole('article'), 'everywhere');
  await confirm(first.getByRole('article'), 'Reject');
  for (const tab of tabs) await shows(tab.locator('body'), /live.*Nothing waits/);
});

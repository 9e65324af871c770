// @module-tag slow
import type { Page } from 'playwright-core';
import { expect, it } from 'vitest';
import { handlerOf } from '../http/support.js';
import { eventually, upTo } from '../support/systems.js';
import { confirm, goTo, openView, PHONE, region, serveConsole, shows } from './browser.js';
import { startDoors } from './doors.js';

const { system, request } = await startDoors();
const handler = handlerOf(system);
let losesAnswers = false;
const url = await serveConsole((incoming, response) => {
  if (losesAnswers && incoming.url!.startsWith('/api/approvals/')) response.end = () => response.destroy();
  handler(incoming, response);
});

const card = (page: Page, key: string) => page.getByRole('article', { name: `door.unlock for ${key}`, exact: true });

it('tells the second of two approvers who decided what and when, or that the time ran out', async () => {
  const id = await request('shared');
  const page = await openView(url, 'approve', 'approvals');
  const dialog = page.getByRole('dialog');
  await card(page, 'shared').getByRole('button', { name: 'Approve' }).click();
  await system.approvals.decide(id, { approve: false, by: 'Bob', reason: 'a false alarm' });
  await shows(dialog, /Bob rejected it at \d\d:\d\d:\d\d: a false alarm/);
  await shows(dialog.getByRole('button'), /^Close$/);
  await page.keyboard.press('Escape');

  // However slow the machine is, some request lasts until its dialog is open.
  for (let expiresInMs = 3000; !(await dialog.isVisible()); expiresInMs *= 2) {
    await system.send('door', `brief${expiresInMs}`, { type: 'request', data: { expiresInMs } });
    const approve = card(page, `brief${expiresInMs}`).getByRole('button', { name: 'Approve' });
    await approve.click({ timeout: expiresInMs }).catch(() => {});
  }
  await shows(dialog, /It expired at \d\d:\d\d.*The tool did not run/);
});

it("shows a guard what came of an approval, and puts no denial or failure under the guard's name", async () => {
  const page = await openView(url, 'approve', 'approvals', PHONE);
  const latest = region(page, 'What came of your decisions').getByRole('alert').first();
  const endings = {
    denied: 'The policy then denied it.*the note is "denied"',
    jams: 'then failed.*the bolt is jammed',
  };
  for (const [note, ending] of Object.entries(endings)) {
    await request(note, { note });
    await confirm(card(page, note), 'Approve');
    await shows(latest, new RegExp(`approve approved it at .*${ending}`));
  }

  await request('lost');
  losesAnswers = true;
  await confirm(card(page, 'lost'), 'Approve');
  await shows(page.getByRole('dialog'), /approve approved it at .*succeeded/);
  losesAnswers = false;
  await page.reload();
  await shows(latest, /approve approved it at .*succeeded/);

  const auditor = await openView(url, 'view', 'audit?person=approve');
  const who = (step: string) => auditor.getByRole('row').filter({ hasText: step }).locator('strong');
  await shows(who('approved approval'), /^approve \napprove \napprove $/);
  await auditor.goto(`${url}/#/audit`);
  await shows(who('deny decision'), /^The policy $/);
  await shows(auditor.getByRole('row'), /TOOL_EXCEPTION result.*the bolt is jammed/);
  expect(await who('TOOL_EXCEPTION result').count()).toBe(0);
});

it('marks a call that waits for its caller, and offers Approve to nobody else', async () => {
  await request('kims', { note: 'confirm' }, 'kim');
  await request('own', { note: 'confirm' }, 'approve');
  const page = await openView(url, 'approve', 'approvals');
  const latest = region(page, 'What came of your decisions').getByRole('alert').first();
  await shows(card(page, 'kims'), 'Waits for its caller, kim, to confirm it. An operator can only reject it.');
  await shows(card(page, 'kims').getByRole('button'), /^Reject$/);
  await confirm(card(page, 'kims'), 'Reject');
  await shows(latest, /approve rejected it at/);
  await confirm(card(page, 'own'), 'Approve');
  await shows(latest, /approve, its caller, approved it at .*succeeded/);
});

it('finds what a person approved on one day, and text in any letter case', async () => {
  const id = await request('Haupttür');
  await system.approvals.decide(id, { approve: true, by: 'Ana Ruiz' });
  const page = await openView(url, 'view', 'audit');
  const filter = async (fields: Record<string, string>) => {
    for (const [label, text] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(text);
    await page.getByRole('button', { name: 'Filter' }).click();
  };
  const day = (after: number) => `${new Date(Date.now() + after * 86_400_000).toLocaleDateString('sv')}T00:00`;
  await page.getByLabel('Kind').selectOption('approval');
  await filter({ Person: 'ana ruiz', From: day(-2), Until: day(-1) });
  await shows(page.getByRole('main'), 'There are no such records');
  await filter({ Until: day(2) });
  await shows(page.locator('tbody'), /^[^\n]*approved approvaldoor\.unlockdoor \/ HaupttürAna Ruiz/);
  expect(await page.locator('tbody tr').count()).toBe(1);
  await goTo(page, 'Audit trail');
  await shows(page.locator('tbody'), 'jams');
  await filter({ 'Text in key or input': 'TÜR' });
  await shows(page.locator('tbody td:nth-child(4)'), /^(door \/ Haupttür\n?)+$/);
});

it('makes plain on a phone that an input goes on, and puts Approve after all of it', async () => {
  await request('long', { note: `${'Open the door. '.repeat(200)}And the vault.` });
  const page = await openView(url, 'approve', 'approvals', PHONE);
  await card(page, 'long').getByRole('button', { name: 'There is more' }).waitFor();
  await card(page, 'long').getByRole('button', { name: 'Approve' }).click();
  const dialog = page.getByRole('dialog');
  const input = (await dialog.locator('dd').boundingBox())!;
  const approve = (await dialog.getByRole('button', { name: 'Approve' }).boundingBox())!;
  expect(input.y).toBeGreaterThan(0);
  expect(approve.y).toBeGreaterThan(Math.max(input.y + input.height, PHONE.viewport.height));
});

it('shows an urgent call, and the newest, among more than 200 that wait', async () => {
  await Promise.all(upTo(210).map((n) => system.send('door', `crowd${n}`, { type: 'request' })));
  await eventually(async () => expect(await system.approvals.count()).toBeGreaterThanOrEqual(210));
  const page = await openView(url, 'approve', 'approvals');
  await request('urgent', { expiresInMs: 300_000 });
  await card(page, 'urgent').waitFor();
  await request('newest');
  await card(page, 'newest').waitFor();
  await shows(page.locator('.inbox').last().getByRole('article').first(), 'door / urgent');
  await shows(page.getByRole('navigation'), `Approvals${await system.approvals.count()}`);
});

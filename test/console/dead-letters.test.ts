// @module-tag slow
import { expect, it } from 'vitest';
import { handlerOf } from '../http/support.js';
import { upTo } from '../support/systems.js';
import { answer, confirm, goTo, openView, region, serveConsole, shows } from './browser.js';
import { startDoors } from './doors.js';

const { system } = await startDoors();
const url = await serveConsole(handlerOf(system));

async function fail(type: string, count: number): Promise<void> {
  await Promise.all(upTo(count).map((n) => system.publish('meters.x', { type, subject: `${type}${n}`, data: {} })));
  await system.idle();
}

it('groups 2,000 dead letters by cause, acts on a whole group, and says in the trail who did', async () => {
  await Promise.all([fail('reading', 1500), fail('reset', 300), fail('calibrate', 200)]);
  const page = await openView(url, 'ana', 'overview');
  await page.getByRole('link', { name: '2,000 dead letters' }).click();
  const causes = region(page, 'By cause');
  const group = (type: string) => causes.getByRole('listitem').filter({ hasText: `${type} for meter` });
  await shows(causes, /2,000 dead letters, of 3 causes1,500reading for meter INVALID_DATA.*300reset.*200calibrate/s);

  await group('calibrate').getByRole('button', { name: 'Discard group' }).click();
  await shows(page.getByRole('dialog'), 'Discard 200 dead letters?');
  await system.publish('meters.x', { type: 'calibrate', subject: 'latecomer' });
  await system.idle();
  await answer(page, 'Discard');
  await shows(page.getByRole('status'), 'Discarded 200 dead letters');
  await group('calibrate').getByRole('link').click();
  await shows(page.getByRole('article').getByRole('link'), /^meter \/ latecomer$/);

  await goTo(page, 'Dead letters');
  await confirm(group('reading'), 'Replay group', 'Replay');
  await shows(page.getByRole('status'), 'Replayed 1,500 dead letters');
  await page.getByLabel('Code').fill('TURN_FAILED');
  await page.keyboard.press('Enter');
  await confirm(causes, 'Discard all 301', 'Discard');
  await shows(page.getByRole('main'), 'There are no such dead letters');
  expect((await system.deadLetters.count()).groups).toMatchObject([{ type: 'reading', count: 1500 }]);

  await goTo(page, 'Audit trail');
  await page.getByLabel('Kind').selectOption({ label: "Operators' acts" });
  await page.getByLabel('Text in key or input').fill('calibrate');
  await page.keyboard.press('Enter');
  await shows(page.locator('tbody tr'), /discardAll operationmeterana .*calibrate/);
});

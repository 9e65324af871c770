// @module-tag slow
import { readFileSync } from 'node:fs';
import { expect, it, onTestFinished } from 'vitest';
import { cli, fromRoot, startNode } from '../cli/child.js';
import { call, startService, tokenOf } from '../http/support.js';
import { startNatsServer } from '../support/nats-server.js';
import { scratchFolder } from '../support/systems.js';
import { frontOf, goTo, openPage, region, shows, signIn } from './browser.js';

it("keeps a critical incident on NATS through a restart, and puts the browser's approver in the audit trail", async () => {
  const cwd = scratchFolder();
  const nats = await startNatsServer({ jetstream: true });
  onTestFinished(() => nats.stop());
  const args = [fromRoot('actors/index.ts'), '--nats', nats.url, '--policy', fromRoot('policies/policy.wasm')];
  const first = await startService([...args, '--port', '0'], { cwd });
  const { url } = first;
  const ana = (await cli(['token', 'add', 'Ana Ruiz', '--rights', 'view,approve'], { cwd })).stdout.trim();

  const posted = await call(`${url}/events/citadel.security.incident`, {
    headers: {
      authorization: `Bearer ${readFileSync(first.tokenFile!, 'utf8').trim()}`,
      'ce-specversion': '1.0',
      'ce-id': 'incident-1',
      'ce-source': '/cameras',
      'ce-type': 'citadel.security.incident',
    },
    body: { incident_id: 'i-1', location: 'server-room', description: 'An intruder', severity: 'SEVERITY_CRITICAL' },
  });
  expect(posted).toMatchObject({ status: 202, json: { accepted: 1 } });
  const page = await openPage(`${await frontOf(url)}/#/approvals`);
  await signIn(page, ana);
  await shows(page.getByRole('article'), /lockdown_affected_zones.*An intruder/);

  first.child.kill('SIGTERM');
  expect((await first.ended).code).toBe(0);
  await shows(page.getByRole('alert'), 'does not answer');
  await startService([...args, '--port', new URL(url).port], { cwd });
  await page.getByText('live', { exact: true }).waitFor();

  await page.getByRole('button', { name: 'Approve' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Approve' }).click();
  await shows(page.getByRole('status'), 'Approved');
  await goTo(page, 'Audit trail');
  await page.getByRole('textbox', { name: 'Tool' }).fill('lockdown_affected_zones');
  await page.keyboard.press('Enter');
  await shows(page.getByRole('row'), /approved approvallockdown_affected_zones.*Ana Ruiz/);
  await shows(page.getByRole('row'), 'succeeded resultlockdown_affected_zones');
}, 120_000);

it('stops saying "live" while the service hangs, and leaves a gap in the chart', async () => {
  const service = await startService([fromRoot('actors/basics/index.ts'), '--port', '0', '--token', tokenOf('ana')], {
    cwd: scratchFolder(),
  });
  const page = await openPage(`${await frontOf(service.url)}/#token=${tokenOf('ana')}`);
  const chart = region(page, 'Throughput');
  await shows(chart, '0 events a second');
  service.child.kill('SIGSTOP');
  await page.getByText('offline', { exact: true }).waitFor();
  await shows(chart, '– events a second');
  service.child.kill('SIGCONT');
  await page.getByText('live', { exact: true }).waitFor();
  await shows(chart, '0 events a second');
  await chart.getByRole('img', { name: /with \d gaps?$/ }).waitFor();
  expect(await chart.locator('.line').getAttribute('d')).toMatch(/^M.*M/);
});

it('keeps the example building running behind the console, until Ctrl-C', async () => {
  const demo = startNode(['--import', 'tsx', 'actors/demo/main.ts', '--console'], {
    cwd: fromRoot(''),
    env: { PORT: '0' },
  });
  const [link] = await demo.until(/http:\S+#token=\S+(?=\n)/);
  const page = await openPage(link);
  await page.getByRole('link', { name: 'Open the inbox' }).click();
  await page.getByRole('article').getByRole('link').click();
  await shows(page.locator('.leaf.active > .name'), 'awaitingApproval');
  demo.child.kill('SIGINT');
  expect((await demo.ended).code).toBe(0);
});

// @module-tag slow
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { expect, it } from 'vitest';
import { cli, fromRoot } from '../cli/child.js';
import { scratchFolder, startSystem } from '../support/systems.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

it('keeps a secret out of spans, and out of the command line whether the system runs or not', async () => {
  const dataDir = scratchFolder();
  const system = await startSystem({
    agents: fromRoot('test/system/fixtures/secrets.js'),
    dataDir,
    workers: 1,
    policy: () => ({ effect: 'allow' }),
  });
  await system.send('door', 'd', { type: 'open', data: { pin: 'K471147', door: 'lobby' } });
  await system.idle();
  const listed = async () => (await cli(['dead-letters', '--json', '--data-dir', dataDir])).json();
  const whileRunning = await listed();
  await system.stop();

  const reason = 'wrong PIN [redacted] at lobby';
  expect(whileRunning).toMatchObject([{ reason, event: { data: { pin: '[redacted]', door: 'lobby' } } }]);
  expect(await listed()).toEqual(whileRunning);
  const spans = exporter.getFinishedSpans().map(({ status, attributes, events }) => ({ status, attributes, events }));
  expect(JSON.stringify(spans)).toContain(reason);
  expect(JSON.stringify([spans, whileRunning, system.logs])).not.toContain('K471147');
});

// @module-tag isolated
import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { expect, it } from 'vitest';
import { scripted } from '../llm/support.js';
import { startSystem } from '../support/systems.js';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

it("measures each request to a model, and sums a call's tokens on its span", async () => {
  const [exporter, reader] = [new InMemorySpanExporter(), new Reader()];
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  const model = { provider: 'google.generative-ai', id: 'small' };
  const usage = { inputTokens: 100, outputTokens: 20, cachedInputTokens: 60, reasoningTokens: 5 };
  const engine = scripted(
    { text: 'no', model, usage },
    { text: 'nor this, and not counted', model },
    { text: '{"topic":"billing"}', model, usage },
    () => Promise.reject(new RangeError('it broke')),
  );
  const agents = new URL('../llm/fixtures/deciding-agents.js', import.meta.url);
  const policy = () => ({ effect: 'allow' as const });
  const system = await startSystem({ agents, policy, services: { engine }, traceSampleRatio: 1 });
  await system.send('ticket', 't', { type: 'opened', data: 'Charged twice.' });
  await system.idle();

  const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
  const metric = (name: string) => all.find(({ descriptor }) => descriptor.name === name)!;
  const points = (name: string) => metric(name).dataPoints.map(({ attributes, value }: any) => [attributes, value]);
  const labels = {
    agent: 'ticket',
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'gcp.gemini',
    'gen_ai.request.model': 'small',
  };
  expect(metric('gen_ai.client.token.usage').descriptor.unit).toBe('{token}');
  expect(points('gen_ai.client.token.usage')).toEqual([
    [{ ...labels, 'gen_ai.token.type': 'input' }, expect.objectContaining({ count: 2, sum: 200 })],
    [{ ...labels, 'gen_ai.token.type': 'output' }, expect.objectContaining({ count: 2, sum: 40 })],
  ]);
  expect(points('gen_ai.client.operation.duration')).toEqual([
    [labels, expect.objectContaining({ count: 3 })],
    [{ ...labels, 'error.type': 'RangeError' }, expect.objectContaining({ count: 1 })],
  ]);
  expect(points('gen_ai.client.operation.duration')[0]![1].buckets.boundaries).toEqual([
    0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24, 20.48, 40.96, 81.92,
  ]);
  const span = exporter.getFinishedSpans().find(({ name }) => name === 'execute_tool ticket.classify')!;
  expect(span.attributes).toMatchObject({
    'gen_ai.request.model': 'small',
    'gen_ai.usage.input_tokens': 200,
    'gen_ai.usage.output_tokens': 40,
    'gen_ai.usage.cache_read.input_tokens': 120,
    'gen_ai.usage.reasoning.output_tokens': 10,
  });
});

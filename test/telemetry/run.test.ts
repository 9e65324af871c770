import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { loggerOf, silentLogger } from '../../src/base/log.js';
import { exportersOf, sampleRatio } from '../../src/cli/otel-variables.js';
import { cli, fromRoot, startCli } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { scratchFolder, upTo } from '../support/systems.js';

/** Takes whatever is posted, as a collector does. */
async function collector() {
  const posts: { path: string; type: string; body: string }[] = [];
  const server = createServer(async (request, response) => {
    posts.push({ path: request.url!, type: request.headers['content-type']!, body: String(await buffer(request)) });
    response.end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { posts, server, url: `http://127.0.0.1:${(server.address() as any).port}` };
}

async function runWith(variables: Record<string, string>, events: number) {
  const env = { ...variables, CALLBOARD_DATA_DIR: join(scratchFolder(), 'data') };
  const args = ['--workers', '1', '--policy', fromRoot('policies/policy.wasm')];
  const running = startCli(['run', fromRoot('test/telemetry/fixtures/agents.js'), ...args], { env });
  await running.until(/"msg":"ready"/);
  await cli(['publish', 'doors.a', '-'], {
    env,
    input: upTo(events)
      .map(() => line('tick', 'a'))
      .join(''),
  });
  running.child.kill('SIGTERM');
  return running.ended;
}

describe('callboard run', () => {
  it('sends traces and metrics over OTLP, the last of them as it stops', { tags: 'slow' }, async () => {
    const { posts, url } = await collector();
    await runWith({ OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_METRICS_PROTOCOL: 'http/json' }, 1);
    expect(posts.sort((a, b) => a.path.localeCompare(b.path))).toMatchObject([
      { path: '/v1/metrics', type: 'application/json', body: expect.stringContaining('"callboard.events"') },
      { path: '/v1/traces', type: 'application/x-protobuf', body: expect.stringContaining('process door') },
    ]);
  });

  it("sends to Zipkin under the given name, and draws the sampler's ratio once", { tags: 'slow' }, async () => {
    const { posts, url } = await collector();
    const sampler = { OTEL_TRACES_SAMPLER: 'parentbased_traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.25' };
    await runWith({ OTEL_EXPORTER_ZIPKIN_ENDPOINT: url, OTEL_SERVICE_NAME: 'campus', ...sampler }, 2000);
    const spans = posts.flatMap(({ body }) => JSON.parse(body));
    expect(spans[0]).toMatchObject({ name: 'process door', localEndpoint: { serviceName: 'campus' } });
    // Jaeger refuses the whole batch otherwise.
    expect(spans.filter(({ timestamp, duration }) => !Number.isInteger(timestamp) || duration < 1)).toEqual([]);
    // 500 are expected, with a deviation of 19. Drawn twice, there would be 125.
    expect(Math.abs(spans.length - 500)).toBeLessThan(150);
  });

  it('warns and runs, and sends nothing, if the protocol is gRPC', { tags: 'slow' }, async () => {
    const { posts, url } = await collector();
    const { code, stderr } = await runWith(
      { OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' },
      1,
    );
    expect([code, posts]).toEqual([0, []]);
    expect(stderr).toMatch(/OTEL_EXPORTER_OTLP_PROTOCOL must be .*grpc.*"msg":"traces are not sent over OTLP"/);
  });

  it('warns, and exits with 0, if the collector refuses', { tags: 'slow' }, async () => {
    const { server, url } = await collector();
    server.removeAllListeners('request').on('request', (_, response) => response.writeHead(400).end());
    const { code, stderr } = await runWith({ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: url }, 1);
    expect([code, stderr]).toEqual([0, expect.stringContaining('"msg":"telemetry failed"')]);
  });
});

describe('the OTEL_* variables', () => {
  afterEach(() => vi.unstubAllEnvs());
  const given = (variables: object) =>
    Object.entries(variables).map(([name, value]) => vi.stubEnv(`OTEL_${name}`, value));

  it.each([
    [{}, []],
    [{ TRACES_EXPORTER: ' Console, zipkin' }, ['ConsoleSpanExporter', 'ZipkinExporter']],
    [{ TRACES_EXPORTER: 'none', EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:1' }, []],
    [{ TRACES_EXPORTER: 'console', SDK_DISABLED: 'TRUE' }, []],
  ])('choose the exporters: %j', (variables, names) => {
    given(variables);
    expect(exportersOf<object>('TRACES', silentLogger).map((exporter) => exporter.constructor.name)).toEqual(names);
  });

  it.each([
    ['', 1],
    ['always_off', undefined],
    ['parentbased_always_off', 0],
    ['traceidratio', 0.01],
  ])('make the sampler %j a ratio', (sampler, ratio) => {
    given({ TRACES_SAMPLER: sampler, TRACES_SAMPLER_ARG: '0.01' });
    expect(sampleRatio(silentLogger)).toBe(ratio);
  });

  it.each([
    [{ TRACES_EXPORTER: 'jaeger' }, 'OTEL_TRACES_EXPORTER must be otlp, zipkin, console or none'],
    [{ TRACES_EXPORTER: 'otlp', EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf'],
    [
      { TRACES_SAMPLER: 'traceidratio', TRACES_SAMPLER_ARG: '1%' },
      'OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1',
    ],
  ])('cost a warning that names them: %j', (variables, message) => {
    given(variables);
    const warnings: unknown[] = [];
    const logger = loggerOf((level, { reason }) => level === 'warn' && warnings.push(reason));
    expect([exportersOf('TRACES', logger), sampleRatio(logger)]).toEqual([[], 1]);
    expect(warnings).toEqual([expect.stringContaining(message)]);
  });
});

// @module-tag isolated
import { connect, headers } from '@nats-io/transport-node';
import { context, createTraceState, metrics, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { fromRoot } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { authority, svid, writeSvid } from '../identity/pki.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const tracer = trace.getTracer('host');
beforeEach(() => exporter.reset());

const policy = ({ key }: any) => ({ effect: key.startsWith('lab') ? 'require_approval' : 'allow' });
const services = { during: () => tracer.startSpan('lock controller').end() };
const start = async (options: object = {}) => {
  const system = await startSystem({
    agents: fromRoot('test/telemetry/fixtures/agents.js'),
    policy,
    services,
    ...options,
  } as any);
  onTestFinished(() => system.stop());
  return system;
};

const spans = () => exporter.getFinishedSpans();
const traceparent = (number: number, flags = '01') =>
  `00-${traceId(number)}-${String(number).padStart(16, '0')}-${flags}`;
const traceId = (number: number) => String(number).padStart(32, '0');

/** Each span of a trace as the names from its root down to it. */
function pathsIn(id: string | undefined): string[] {
  const own = spans().filter((span) => span.spanContext().traceId === id);
  const path = ({ name, parentSpanContext }: (typeof own)[number]): string => {
    const parent = own.find((span) => span.spanContext().spanId === parentSpanContext?.spanId);
    return parent ? `${path(parent)} > ${name}` : name;
  };
  return own.map(path).sort();
}

/** The different tracestates among a trace's spans. */
function statesIn(id: string): unknown[] {
  const own = spans().filter((span) => span.spanContext().traceId === id);
  return [...new Set(own.map((span) => span.spanContext().traceState?.serialize()))];
}

const OPENED = [
  'process door',
  'process door > execute_tool unlock',
  'process door > execute_tool unlock > lock controller',
  'process door > execute_tool unlock > process door',
  'process door > execute_tool unlock > process door > process lights',
  'process door > policy unlock',
];

describe("with the host's tracer", () => {
  it('keeps one trace from the event to the result, through an approval and a restart', async () => {
    const dataDir = scratchFolder();
    const first = await start({ dataDir });
    await first.send('door', 'lab', { type: 'open', id: 'e1' });
    await first.stop();
    const second = await start({ dataDir });
    const opened: any[] = [];
    second.subscribe('door.opened', (event) => opened.push(event));
    await second.approvals.decide((await second.approvals.list())[0]!.id, { approve: true, by: 'ada' });
    await second.idle();

    const [root] = spans();
    const id = root!.spanContext().traceId;
    expect(pathsIn(id)).toEqual([...OPENED, 'process door > approval unlock', 'process door > policy unlock'].sort());
    expect(spans()).toHaveLength(8);
    expect(root!.attributes).toMatchObject({
      'agent.id': 'door',
      'callboard.key': 'lab',
      'callboard.states': ['door', 'door.locked', 'door.weighing', 'door.unlocking'],
      'messaging.operation.type': 'process',
      'messaging.message.id': 'e1',
      'cloudevents.event_type': 'open',
    });
    expect(opened).toMatchObject([{ traceparent: expect.stringContaining(id) }]);
    const records = await second.audit.list();
    expect(records.map((record) => record.traceId)).toEqual(Array(6).fill(id));
    expect(first.logs.find(({ message }) => message === 'log action')).toMatchObject({ text: 'asked', traceId: id });
  });

  it("gives each span its own parent when actors' events interleave across threads", async () => {
    const system = await start();
    const send = (number: number) =>
      tracer.startActiveSpan('request', (span) => {
        span.end();
        return system.send('door', `door-${number % 8}`, { type: 'open' }).then(() => span.spanContext().traceId);
      });
    const ids = await Promise.all(upTo(24).map(send));
    await system.idle();
    for (const [index, id] of ids.entries()) {
      expect(pathsIn(id)).toEqual(['request', ...OPENED.map((path) => `request > ${path}`)]);
      const keys = spans().flatMap(
        (span) => (span.spanContext().traceId === id && span.attributes['callboard.key']) || [],
      );
      expect(new Set(keys)).toEqual(new Set([`door-${(index + 1) % 8}`]));
    }
  });

  it('runs a subscriber in the trace of its event, and in no other', async () => {
    const system = await start({ workers: 1, traceSampleRatio: 0 });
    system.subscribe('door.opened', ({ subject }) => tracer.startSpan(`heard ${subject}`).end());
    await system.send('door', 'a', { type: 'open', traceparent: traceparent(1) });
    await system.send('door', 'b', { type: 'open' });
    await system.idle();
    expect(pathsIn(traceId(1))).toEqual([...OPENED, `${OPENED[3]} > heard a`].sort());
    expect(spans().find(({ name }) => name === 'heard b')).toMatchObject({ parentSpanContext: undefined });
  });

  it('marks failures, logs them with the trace id, and has a span for a rejected approval', async () => {
    const system = await start({ workers: 1 });
    await system.send('door', 'a', { type: 'fail' });
    await system.send('door', 'b', { type: 'open', data: { jam: true } });
    await system.send('door', 'lab', { type: 'open', traceparent: traceparent(1) });
    await system.idle();
    await system.approvals.decide((await system.approvals.list())[0]!.id, { approve: false, by: 'ada' });
    const failed = spans().filter(({ status }) => status.code === 2);
    expect(failed).toMatchObject([
      { name: 'process door', status: { message: 'as asked' } },
      { name: 'execute_tool unlock', status: { message: 'jammed' }, attributes: { 'error.type': 'TOOL_EXCEPTION' } },
    ]);
    const warnings = system.logs.filter(({ level }) => level === 'warn');
    expect(warnings.map((line) => line.traceId)).toEqual(failed.map((span) => span.spanContext().traceId));
    const approval = spans().find(({ name }) => name === 'approval unlock')!;
    expect(approval.attributes).toMatchObject({
      'callboard.approval.outcome': 'rejected',
      'callboard.approver': 'ada',
    });
    expect(approval.spanContext().traceId).toBe(traceId(1));
  });

  it("makes no span for what is not sampled, and follows the sender's choice", async () => {
    const system = await start({ workers: 1, traceSampleRatio: 0, services: {} });
    await system.send('door', 'a', { type: 'open' });
    await system.send('door', 'b', { type: 'open', traceparent: traceparent(1, '00') });
    await system.send('door', 'c', { type: 'open', traceparent: traceparent(2) });
    await system.idle();
    expect(spans().map((span) => span.spanContext().traceId)).toEqual(Array(5).fill(traceId(2)));
  });

  it("joins the trace in a NATS message's header, and hands it on", async () => {
    const server = await startNatsServer();
    onTestFinished(() => server.stop());
    const system = await start({ nats: server.url, durable: false, dataDir: undefined });
    const client = await connect({ servers: server.url });
    onTestFinished(() => client.close());
    const opened = client.subscribe('door.opened')[Symbol.asyncIterator]();
    const heard: unknown[] = [];
    system.subscribe('doors.east', () => heard.push(trace.getActiveSpan()?.spanContext().traceId));
    await system.idle();
    const given = headers();
    given.set('traceparent', traceparent(3));
    given.append('tracestate', 'a=1');
    given.append('tracestate', 'b=2');
    client.publish('doors.east', line('open', 'east'), { headers: given });
    const { value: message } = await opened.next();
    await system.idle();
    await eventually(() => expect(pathsIn(traceId(3))).toEqual(OPENED));
    expect(heard).toEqual([traceId(3)]);
    expect(spans()[0]).toMatchObject({
      parentSpanContext: { spanId: '0000000000000003' },
      attributes: { 'messaging.system': 'nats', 'messaging.destination.name': 'doors.east' },
    });
    const sender = spans()
      .findLast(({ name }) => name === 'process door')!
      .spanContext();
    expect(message.headers.get('traceparent')).toBe(`00-${traceId(3)}-${sender.spanId}-01`);
    expect([message.headers.get('tracestate'), message.json().tracestate]).toEqual(['a=1,b=2', 'a=1,b=2']);
    expect(statesIn(traceId(3))).toEqual(['a=1,b=2']);
  });

  it("passes an event's tracestate on to every span, event and subscriber, through a restart", {
    tags: 'slow',
  }, async () => {
    const dataDir = scratchFolder();
    const tracestate = 'vendor=a-b "c" \\d,t@x=2';
    const first = await start({ dataDir });
    await first.send('door', 'lab', { type: 'open', traceparent: traceparent(4), tracestate });
    await first.stop();
    const second = await start({ dataDir });
    const heard: unknown[] = [];
    second.subscribe('door.opened', (event) =>
      heard.push(event.tracestate, trace.getActiveSpan()?.spanContext().traceState?.serialize()),
    );
    await second.approvals.decide((await second.approvals.list())[0]!.id, { approve: true, by: 'ada' });
    await second.idle();
    expect(spans()).toHaveLength(8);
    expect([...statesIn(traceId(4)), ...heard]).toEqual([tracestate, tracestate, tracestate]);
  });

  it("passes the active span's tracestate on, without what could end a header", async () => {
    const system = await start();
    const traceState = createTraceState('a=1').set('b', 'x\r\nce-type: fail');
    const active = { traceId: traceId(5), spanId: '5'.repeat(16), traceFlags: 1, traceState };
    await context.with(trace.setSpanContext(context.active(), active), () =>
      system.send('door', 'a', { type: 'open' }),
    );
    await system.idle();
    expect([pathsIn(traceId(5)), statesIn(traceId(5))]).toEqual([OPENED, ['a=1']]);
  });

  it('does not break the signature of an event that an agent emits', { tags: 'slow' }, async () => {
    const root = authority();
    const identity = writeSvid(scratchFolder(), svid(root, 'spiffe://example.org/node'), root);
    const system = await start({ agents: fromRoot('test/identity/fixtures/agents.js'), identity });
    await system.send('clerk', 'a', { type: 'emit', data: { topic: 'vault.a' } });
    await system.idle();
    expect(await system.deadLetters.list()).toEqual([]);
    expect(pathsIn(spans()[0]!.spanContext().traceId)).toEqual(['process clerk', 'process clerk > process vault']);
  });
});

describe("with the host's meter", () => {
  it('counts by agent, tool and effect, and never by key', async () => {
    const reader = new (class extends MetricReader {
      async onShutdown() {}
      async onForceFlush() {}
    })();
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    const system = await start();
    await Promise.all(upTo(200).map((number) => system.send('door', `key-${number}`, { type: 'tick' })));
    for (const [key, type] of [
      ['key-1', 'open'],
      ['key-2', 'fail'],
      ['lab-key', 'open'],
      ['lab-key', 'open'],
    ]) {
      await system.send('door', key!, { type: type! });
    }
    await system.idle();
    const points = (await reader.collect()).resourceMetrics.scopeMetrics[0]!.metrics.flatMap(
      ({ descriptor, dataPoints }) =>
        dataPoints.map(({ attributes, value }: any) => [
          [descriptor.name, ...Object.values(attributes)].join(' '),
          value.count ?? value,
        ]),
    );
    expect(Object.fromEntries(points)).toMatchObject({
      'callboard.events door': 202,
      'callboard.events lights': 1,
      'callboard.decisions door unlock allow': 1,
      'callboard.decisions door unlock require_approval': 1,
      'callboard.call.duration door unlock succeeded': 1,
      'callboard.turn.duration door': expect.any(Number),
      'callboard.lag 0': expect.any(Number),
      'callboard.mailbox.depth': 1,
      'callboard.restarts door': 1,
      'callboard.dead_letters door': 1,
    });
    expect(points.join()).not.toContain('key');
  });
});

// @module-tag isolated
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { decodeEvent } from 'callboard';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { adapterServices } from '../../actors/adapters/services.js';
import { ADAPTERS, readAdapters } from '../../actors/adapters/settings.js';
import { services as moduleServices } from '../../actors/index.js';
import { building, MINUTE, POLICY } from '../building/building.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, startSystem } from '../support/systems.js';
import { avigilonSimulator } from './simulators/avigilon.js';
import { doorSimulator } from './simulators/doors.js';
import { ecostruxureSimulator, SETPOINT } from './simulators/ecostruxure.js';
import { PASSWORD, simulate } from './simulators/simulator.js';
import { settingsFile } from './support.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const call = { callId: 'one', signal: new AbortController().signal };

function start(file: string) {
  const log: string[] = [];
  const services = adapterServices(file, (message, details) => log.push(`${message} ${JSON.stringify(details)}`));
  onTestFinished(() => services.close());
  return { services, log };
}

async function natsServer() {
  const nats = await startNatsServer({ jetstream: true });
  onTestFinished(() => nats.stop());
  return nats;
}

describe('the building, through its adapters', () => {
  it('goes from a camera alarm through NATS, policy and approval to the doors, the audit trail and one trace', {
    tags: 'slow',
  }, async () => {
    const [nats, acc, controller] = await Promise.all([natsServer(), avigilonSimulator(), doorSimulator()]);
    const file = settingsFile({
      alarms_to: { nats: nats.url, poll_seconds: 0.05 },
      avigilon: { ...acc.settings, mode: 'live' },
      doors: { ...controller.settings, mode: 'live' },
    });
    vi.stubEnv('BUILDING_ADAPTERS', file);
    const services: any = await moduleServices();
    const agents = fileURLToPath(new URL('../../actors/index.ts', import.meta.url));
    const system = await startSystem({ agents, nats: nats.url, policy: POLICY, services, workers: 1, partitions: 2 });
    const listener = await connect({ servers: nats.url });
    onTestFinished(async () => void (await Promise.all([listener.close(), system.stop(), services.close()])));
    const heard: any[] = [];
    listener.subscribe('citadel.>', { callback: (_, { data }) => void heard.push(decodeEvent(data)) });
    await listener.flush();
    const hear = (type: string) =>
      eventually(() => heard.find((event) => event.type === `citadel.${type}`) ?? expect.fail(`no ${type}`));

    acc.raise('Intruder');
    const request = await hear('approval.request');
    await eventually(() => expect(acc.recordings).toMatchObject([{ cameraIds: ['4xIx1DMw'] }]));
    expect(controller.seen(/./)).toEqual([]);

    await system.approvals.decide(request.data.approval_id, { approve: true, by: 'ada' });
    expect((await hear('security.incident.result')).data).toMatchObject({ outcome: 'succeeded' });
    expect(Object.fromEntries(controller.doors)).toEqual({
      lobby: 'unlocked',
      'lab-east': 'locked',
      'lab-west': 'locked',
    });

    const audit = (await system.audit.list()).filter(({ tool }: any) => tool === 'lockdown_affected_zones');
    expect(audit.map(({ outcome }) => outcome)).toEqual([
      'require_approval',
      'approved',
      'allow',
      'started',
      'succeeded',
    ]);
    expect(audit[1]).toMatchObject({ approver: 'ada', input: { doors: ['lab-east', 'lab-west'] } });
    expect(
      controller
        .seen(/\/lock/)
        .map(({ headers }) => headers['idempotency-key'])
        .sort(),
    ).toEqual((await system.audit.list({ tool: 'door_lock', kind: 'execution' })).map(({ callId }) => callId).sort());

    const steps = ['policy', 'approval', 'execute_tool'].map((step) => `${step} lockdown_affected_zones`);
    await eventually(() =>
      expect(exporter.getFinishedSpans().map(({ name }) => name)).toEqual(expect.arrayContaining(steps)),
    );
    // A timer, and the start of the node, begin traces of their own.
    const spans = exporter
      .getFinishedSpans()
      .filter(
        ({ attributes }) =>
          attributes['agent.id'] !== 'startup' &&
          attributes['cloudevents.event_type'] !== 'citadel.system.restarted' &&
          !`${attributes['cloudevents.event_type']}`.startsWith('xstate.after.'),
      );
    expect(
      spans.filter(({ parentSpanContext }) => !parentSpanContext).map(({ attributes }) => attributes),
    ).toMatchObject([{ 'messaging.system': 'nats', 'cloudevents.event_source': '/adapters/avigilon' }]);
    const traces = [...spans.map((span) => span.spanContext()), ...audit].map(({ traceId }) => traceId);
    expect(new Set(traces).size).toBe(1);
    expect(await system.deadLetters.list()).toEqual([]);
  });

  it('forwards each alarm once through outages of either side, and restarts', { tags: 'slow' }, async () => {
    const [nats, gateway] = await Promise.all([natsServer(), ecostruxureSimulator()]);
    const file = settingsFile({ alarms_to: { nats: nats.url, poll_seconds: 0.05 }, ecostruxure: gateway.settings });
    const waiting = () =>
      JSON.parse(readFileSync(join(dirname(file), '.callboard-adapters/ecostruxure-alarms.json'), 'utf8')).events;
    const connection = await connect({ servers: nats.url });
    onTestFinished(() => connection.close());
    // A plain subscriber would hear repeats that the stream hides.
    const heard: string[] = [];
    const { streams } = await jetstreamManager(connection);

    const first = start(file);
    gateway.raise('with no stream');
    await eventually(() =>
      expect(first.log.join()).toMatch(/publishing alarms failed.*Do the agents run on this NATS/),
    );
    await first.services.close();
    expect(waiting()).toHaveLength(1);

    await streams.add({ name: 'alarms', subjects: ['citadel.building.alarm'] });
    connection.subscribe('citadel.>', { callback: (_, message) => void heard.push(message.json<any>().data.message) });
    await connection.flush();
    await gateway.down();
    gateway.raise('while both were down');
    const second = start(file);
    await eventually(() => expect(second.log.join()).toMatch(/reading alarms failed.*ECONNREFUSED/));
    await gateway.up();
    await eventually(() => expect(heard).toHaveLength(2));
    await second.services.close();

    gateway.raise('after a restart');
    start(file);
    await eventually(() => expect(heard).toEqual(['with no stream', 'while both were down', 'after a restart']));
    await eventually(() => expect(waiting()).toEqual([]));
  });

  it('tells a failed command from one whose outcome is unknown, and logs what has no adapter', {
    tags: 'slow',
  }, async () => {
    const gateway = await ecostruxureSimulator();
    const pager = await simulate(() => [200, 'ok']);
    const send_alert = { method: 'POST', path: '/page', json: { text: '{to}: {message}' }, success: { body: 'ok' } };
    const { services, log } = start(
      settingsFile({
        ecostruxure: { ...gateway.settings, mode: 'live' },
        alerts: { url: pager.url, mode: 'live', send_alert },
      }),
    );
    const set = (zone_id = 'lab') => services.hvac.setSetpoint({ zone_id, setpoint_f: 68, mode: '', reason: '' }, call);
    gateway.fail(/PUT/, [400], 'cut');
    await expect(set()).rejects.toMatchObject({ code: 'MCP_FAILED' });
    await expect(set()).rejects.toMatchObject({ code: 'OUTCOME_UNKNOWN' });
    expect(await set()).toMatchObject({ shadow: false });
    expect(gateway.values.get(SETPOINT).Value).toBe('20');

    expect(await set('lobby')).toEqual({ shadow: true });
    expect(await services.doors.lock({ door_id: 'lobby', reason: '' }, call)).toEqual({ shadow: true });
    expect(log.join()).toMatch(/no "alarms_to".*not sent to a building.*doors\.lock/);

    await services.alerts.send({ to: 'facilities', zone_id: 'lab', message: 'a "leak"' }, call);
    expect(JSON.parse(pager.seen(/page/)[0]!.body)).toEqual({ text: 'facilities: a "leak"' });
  });

  it('ships example settings that are valid, and all in shadow mode', () => {
    const settings = readAdapters(fileURLToPath(new URL('../../actors/adapters/example.json', import.meta.url)));
    expect(ADAPTERS.map((name) => settings[name]?.mode)).toEqual(ADAPTERS.map(() => 'shadow'));
  });

  it('does not start with a secret that is unset, or written in the file', async () => {
    const { settings } = await ecostruxureSimulator();
    const using = (password: string) => () => start(settingsFile({ ecostruxure: { ...settings, password } }));
    expect(using('{env:TEST_UNSET}')).toThrow(/TEST_UNSET, which is not set/);
    expect(using(PASSWORD)).toThrow(/^(?!.*wörd).*a secret stays out of this file/s);
  });

  it('tells facilities of equipment alarms, also when the first try fails', async () => {
    const site = await building();
    const alarm = (message: string, state = 'active') =>
      site.publish('building.alarm', 'lab', { alarm_id: 'a', state, message });
    site.broken.add('alerts.send');
    await Promise.all([alarm('too hot'), alarm('fine', 'normal'), alarm('no flow')]);
    await site.system.advance(MINUTE / 2);
    site.broken.clear();
    await site.system.advance(2 * MINUTE);
    expect(site.sent('alerts.send')).toMatchObject([
      { to: 'facilities', message: 'alarm in lab: too hot (a); no flow (a)' },
    ]);
  });
});

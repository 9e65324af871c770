import { readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { adapterServices } from '../../actors/adapters/services.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { startOpcuaServer } from './simulators/opcua.js';
import { clientOf, failed, readerFrom, settingsFile, settingsOf, unknown } from './support.js';

const state_dir = scratchFolder();
const pki = join(state_dir, 'opcua-pki');
let server: Awaited<ReturnType<typeof startOpcuaServer>>;
let untrusted: unknown;

async function adapterWith(changes: object) {
  const { opcuaAdapter } = await import('../../actors/adapters/opcua/adapter.js');
  return opcuaAdapter(settingsOf({ opcua: { ...server.settings, ...changes } }).opcua!, pki);
}

async function start(changes: object = { mode: 'live' }) {
  const adapter = await adapterWith(changes);
  onTestFinished(() => adapter.close!());
  return Object.assign(await clientOf(adapter), { close: adapter.close! });
}

const lab = { zone_id: 'lab' };

// As an operator would: connect, be refused, and trust the certificate that the server showed.
beforeAll(async () => {
  server = await startOpcuaServer(scratchFolder());
  const { tools, close }: any = await adapterWith({});
  untrusted = await tools.read_setpoint.read(lab, {}).catch(String);
  await close();
  for (const file of readdirSync(join(pki, 'rejected'))) {
    renameSync(join(pki, 'rejected', file), join(pki, 'trusted/certs', file));
  }
}, 600_000);
afterAll(() => server?.stop());

describe('the OPC UA adapter', () => {
  it('refuses a server until its certificate is trusted, and says how to trust it', () => {
    expect(untrusted).toMatch(/BadCertificateUntrusted.*move its certificate from .*rejected to .*trusted/);
  });

  it('runs as a process behind the services, in shadow mode by default', { tags: 'slow' }, async () => {
    const services = adapterServices(settingsFile({ state_dir, opcua: server.settings }), () => {});
    onTestFinished(() => services.close());
    const call = { callId: 'one', signal: new AbortController().signal };
    const receipt = await services.hvac.setSetpoint({ ...lab, setpoint_f: 77, mode: '', reason: '' }, call);
    expect(receipt).toMatchObject({ shadow: true, point: 'ns=1;s=Setpoint', value: 25 });
    expect(server.setpoint.writes).toBe(0);
  });

  it("writes in each variable's type, also after the session has expired or the connection was cut", async () => {
    const call = await start();
    await call('write_setpoint', { ...lab, setpoint_f: 72 });
    expect(await call('read_setpoint', lab)).toMatchObject({ setpoint_f: 72 });
    server.expireSessions();
    await call('write_level', { ...lab, system: 'lighting', level: 40.4 });
    expect(server.lights).toMatchObject({ value: 40, writes: 1 });
    server.cutConnections();
    await eventually(() => call('read_setpoint', lab));
  });

  it('reports no success for what the server refuses, or leaves unanswered', async () => {
    const call = await start();
    const cool = () => call('write_setpoint', { ...lab, setpoint_f: 66 });
    onTestFinished(() => void Object.assign(server.setpoint, { status: 'Good', answer: 'Good' }));
    await expect(call('read_setpoint', { zone_id: 'attic' })).rejects.toMatchObject(failed(/BadNodeIdUnknown/));
    await expect(call('write_level', { ...lab, system: 'ventilation', level: 1 })).rejects.toThrow(/read-only/);
    Object.assign(server.setpoint, { writes: 0, status: 'BadSensorFailure' });
    await expect(cool()).rejects.toMatchObject(failed(/BadSensorFailure/));
    Object.assign(server.setpoint, { status: 'Good', answer: 'BadOutOfRange' });
    await expect(cool()).rejects.toMatchObject(failed(/BadOutOfRange/));
    server.setpoint.answer = 'BadTimeout';
    await expect(cool()).rejects.toMatchObject(unknown(/BadTimeout/));

    server.setpoint.answer = undefined;
    const unanswered = expect(cool()).rejects.toMatchObject(unknown(/may or may not/));
    await eventually(() => expect(server.setpoint.writes).toBe(3));
    server.cutConnections();
    await unanswered;
    await eventually(() => call('read_setpoint', lab));
    expect(server.setpoint.writes).toBe(3);
  });

  it('fails with a wrong login, and never falls back to less security', async () => {
    await expect((await start({ username: 'other' }))('read_setpoint', lab)).rejects.toThrow(
      /AccessDenied|IdentityToken/,
    );
    await expect((await start({ security_mode: 'Sign' }))('read_setpoint', lab)).rejects.toThrow(
      /cannot open a session/,
    );
    await expect(start({ security_mode: 'None' })).rejects.toThrow(/nothing proves who is given the password/);
  });

  it('gives each alarm once, across a restart, a cut connection and an expired session', { tags: 'slow' }, async () => {
    const read = readerFrom(Date.now());
    const events: any[] = [];
    const until = (call: any, ...messages: string[]) =>
      eventually(async () => {
        events.push(...(await read(call)));
        expect(events.map(({ data }) => data.message)).toEqual(messages);
      });
    server.raise('standing');
    const first = await start();
    await until(first, 'standing');
    expect(events[0]).toMatchObject({ type: 'citadel.building.alarm', subject: 'lab', data: { state: 'active' } });
    await first.close();

    const second = await start();
    await read(second).then((more) => events.push(...more));
    server.raise('over', false);
    await until(second, 'standing', 'over');
    server.cutConnections();
    server.raise('during the outage');
    await until(second, 'standing', 'over', 'during the outage');
    expect(events.map(({ data }) => data.state)).toEqual(['active', 'normal', 'active']);
    server.expireSessions();
    server.raise('with no session');
    await until(second, 'standing', 'over', 'during the outage', 'with no session');
  });
});

import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { doorsAdapter } from '../../actors/adapters/doors/adapter.js';
import { doorSimulator } from './simulators/doors.js';
import { type Fault, PASSWORD } from './simulators/simulator.js';
import { clientOf, failed, settingsOf, unknown } from './support.js';

async function start(changes: object = { mode: 'live' }) {
  const controller = await doorSimulator();
  const call = await clientOf(doorsAdapter(settingsOf({ doors: { ...controller.settings, ...changes } }).doors!));
  return { controller, call };
}

const lobby = { door_id: 'lobby' };
const anything = { method: 'POST', success: { contains: '"ok"' } };

describe('the door adapter', () => {
  it('starts in shadow mode, where it reads but sends no command, and says so', async () => {
    const { controller, call } = await start({});
    const note = expect.stringContaining('nothing was sent');
    expect(await call('door_lock', lobby)).toMatchObject({ shadow: true, mode: 'shadow', note });
    expect(await call('door_unlock', { ...lobby, duration_seconds: 5 })).toMatchObject({ shadow: true });
    expect(await call('get_status', lobby)).toEqual({ ...lobby, state: 'unlocked', mode: 'shadow' });
    expect(controller.seen(/POST \/api\/doors/)).toEqual([]);
  });

  it('locks, unlocks and reads a door as the settings map it', async () => {
    const { controller, call } = await start();
    expect(await call('door_lock', lobby)).toMatchObject({ shadow: false, mode: 'live' });
    expect(await call('get_status', lobby)).toMatchObject({ state: 'locked' });
    await call('door_unlock', { ...lobby, duration_seconds: 5, reason: 'a delivery' });
    const [request] = controller.seen(/unlock/);
    expect(JSON.parse(request!.body)).toEqual({ seconds: 5, note: 'callboard: a delivery' });
    expect(request!.headers['idempotency-key']).toBe('call-1');
    expect(controller.doors.get('lobby')).toBe('unlocked');
  });

  it('reaches only the doors in `ids`, in shadow mode too', async () => {
    const { call } = await start({ ids: { Front: 'lobby' } });
    expect(await call('get_status', { door_id: 'front' })).toMatchObject({ state: 'unlocked' });
    await expect(call('door_lock', lobby)).rejects.toMatchObject(failed(/not in "doors.ids"/));
    await expect(call('door_lock', { door_id: 'constructor' })).rejects.toMatchObject(failed(/not in/));
  });

  it('logs in once for all the calls that find the login expired', async () => {
    const { controller, call } = await start();
    await call('get_status', lobby);
    controller.tokens.clear();
    await Promise.all([...controller.doors.keys()].map((door_id) => call('door_lock', { door_id })));
    expect([...controller.doors.values()]).toEqual(['locked', 'locked', 'locked']);
    expect(controller.seen(/login/)).toHaveLength(2);
  });

  it.each<[string, Fault, object]>([
    ['200 with an error', [200, { ok: false, error: 'jammed' }], failed(/jammed/)],
    ['403', [403, 'not yours'], failed(/HTTP 403: "not yours"/)],
    ['200 with a login page', [200, '<html>Sign in</html>'], unknown(/does not match "success"/)],
    ['204', [204], unknown(/does not match "success"/)],
    ['a redirect', [303, '', { location: '/api/doors/lobby' }], unknown(/redirect/)],
    ['502', [502, 'bad gateway'], unknown(/HTTP 502/)],
    ['an endless answer', () => [200, ' '.repeat(9 * 2 ** 20)], unknown(/more than 8388608 bytes/)],
    ['a cut connection', 'cut', unknown(/may or may not/)],
  ])('reports no success for %s, and does not send the command again', async (_, fault, expected) => {
    const { controller, call } = await start();
    controller.fail(/\/lock/, fault);
    await expect(call('door_lock', lobby)).rejects.toMatchObject(expected);
    expect(controller.seen(/\/doors/)).toHaveLength(1);
  });

  it('cannot tell what came of a command that times out', async () => {
    const { controller, call } = await start({ mode: 'live', timeout_ms: 100, login: undefined, headers: {} });
    controller.fail(/\/lock/, 'hang');
    await expect(call('door_lock', lobby)).rejects.toMatchObject(unknown(/no answer within 100 ms/));
  });

  it('knows that nothing happened if the controller is down, or the login fails', async () => {
    const { controller, call } = await start();
    await controller.down();
    await expect(call('door_lock', lobby)).rejects.toMatchObject(failed(/ECONNREFUSED. Nothing was sent/));
    await controller.up();
    controller.fail(/login/, 'cut');
    await expect(call('door_lock', lobby)).rejects.toMatchObject(failed(/logging in/));
    expect(await call('door_lock', lobby)).toMatchObject({ shadow: false });
  });

  it('reports no state that the answer does not give', async () => {
    const get_status = {
      method: 'GET',
      path: '/doors/{door_id}',
      state_field: 'door.state',
      states: { locked: 'shut' },
    };
    const { controller, call } = await start({ get_status });
    await expect(call('get_status', { door_id: 'attic' })).rejects.toMatchObject(failed(/no such door/));
    await expect(call('get_status', lobby)).rejects.toMatchObject(failed(/not in "states"/));
    controller.doors.set('lobby', 'locked');
    expect(await call('get_status', lobby)).toMatchObject({ state: 'shut' });
  });

  it('keeps any text as text in a path, a query, a header and a body', async () => {
    const request = { ...anything, path: '/doors/{door_id}/lock?why={reason}&v=1', headers: { Why: '{reason}' } };
    const { controller, call } = await start({
      mode: 'live',
      door_lock: { ...request, json: { why: ['{reason}'] } },
      door_unlock: { ...request, form: { why: '{reason}' } },
    });
    const piece = fc.constantFrom(
      ...'/?#&=%+"\\<> é😀\r\n',
      '../',
      '$&',
      '{env:TEST_PASSWORD}',
      '{token}',
      '{door_id}',
    );
    const text = fc.string({ unit: piece, minLength: 1 });
    const property = fc.asyncProperty(text, text, async (door_id, reason) => {
      await call('door_lock', { door_id, reason });
      await call('door_unlock', { door_id, reason, duration_seconds: 1 });
      const [json, form] = controller.seen(/\/doors/).slice(-2);
      expect(json!.path.split('/').map(decodeURIComponent)).toEqual(['', 'api', 'doors', door_id, 'lock']);
      expect([...json!.query].flat()).toEqual(['why', reason, 'v', '1']);
      expect(decodeURIComponent(json!.headers.why as string)).toBe(reason);
      expect(JSON.parse(json!.body)).toEqual({ why: [reason] });
      expect([...new URLSearchParams(form!.body)]).toEqual([['why', reason]]);
    });
    await fc.assert(property, { seed: 8, numRuns: 40 });
    await expect(call('door_lock', { door_id: '..' })).rejects.toMatchObject(failed(/cannot be part of a path/));
  });

  it('keeps text as text in XML', async () => {
    const door_lock = { ...anything, path: '/doors/lobby/lock', xml: '<lock why="{reason}"/>' };
    const { controller, call } = await start({ mode: 'live', door_lock });
    await call('door_lock', { ...lobby, reason: '"/><a>&\0' });
    expect(controller.seen(/\/lock/)[0]!.body).toBe('<lock why="&#34;/&#62;&#60;a&#62;&#38;\ufffd"/>');
  });

  it('keeps the password and the token out of an error that echoes them', async () => {
    const { controller, call } = await start();
    controller.fail(/login/, ({ body }) => [500, `${body} ${PASSWORD} ${encodeURIComponent(PASSWORD)}`]);
    await expect(call('door_lock', lobby)).rejects.toThrow('\\"[secret]\\"} [secret] [secret]');
    controller.fail(/\/lock/, ({ headers }) => [400, `${'.'.repeat(280)}${headers.authorization}`]);
    await expect(call('door_lock', lobby)).rejects.toThrow('Bearer [secret]"');
  });

  it.each<[object, RegExp]>([
    [{ mode: true }, /doors\.mode/],
    [{ url: 'controller' }, /doors\.url/],
    [{ url: 'http://doors.example' }, /in the clear/],
    [{ url: 'https://ada:secret@doors.example' }, /only the scheme/],
    [{ login: undefined }, /\{token\} needs a "login"/],
    [{ door_lock: { method: 'POST', path: '/lock' } }, /door_lock\.success/],
    [{ door_lock: { ...anything, path: '/{door}' } }, /\{door\} is unknown here. Use: door_id/],
  ])('refuses the settings %j', async (changes, message) => {
    await expect(start(changes)).rejects.toThrow(message);
  });
});

import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { opaOrSkip, startOpaServer } from '../../support/opa.js';
import { buildWith, call, folderWith, load, NO_CALLS, POLICIES, unlock } from './support.js';

const opa = await opaOrSkip();

const RULES = `package callboard
decision := {"effect": "allow"} if input.tool in {data.open, "conflict"}
decision := {"effect": "deny"} if input.tool == "conflict"
decision := {"effect": "allow"} if { input.tool == "big"; input.input == data.big }
decision := {"effect": "allow"} if { input.tool == "match"; regex.match("^door-[0-9]+$", input.input) }
`;
const DATA = '{"open": "status", "big": 9007199254740993}';

const build = (rego: string, entryPoint?: string) => buildWith(opa!, rego, DATA, entryPoint);

async function serve(...args: string[]) {
  const server = await startOpaServer(opa!, args);
  onTestFinished(server.stop);
  return server;
}

const denied = (words: RegExp) => ({ effect: 'deny', reason: expect.stringMatching(words) });

describe.skipIf(!opa)('what opa builds', () => {
  it.each(['callboard/decision', 'callboard'])('decides through the entry point %s', async (entryPoint) => {
    const policy = await load(await build(RULES, entryPoint));
    expect(await policy.decide(call('status', {}), NO_CALLS)).toEqual({ effect: 'allow', revision: 'v7' });
    expect(await policy.decide(call('other', {}), NO_CALLS)).toMatchObject(denied(/no decision/));
    expect((await policy.decide(call('big', 9007199254740993n), NO_CALLS)).effect).toBe('allow');
    expect((await policy.decide(call('big', 9007199254740992n), NO_CALLS)).effect).toBe('deny');
    for (let round = 0; round < 20; round++) {
      expect(await policy.decide(call('conflict', {}), NO_CALLS)).toMatchObject(denied(/rules.rego.*conflict/));
      expect((await policy.decide(call('match', `door-${round}`), NO_CALLS)).effect).toBe('allow');
      expect((await policy.decide(call('match', 'gate'.repeat(round)), NO_CALLS)).effect).toBe('deny');
    }
  });

  it('is refused for another entry point, with the command', async () => {
    await expect(load(await build('package authz\nallow := true', 'authz/allow'))).rejects.toThrow(
      /only "authz\/allow".*opa build -t wasm -e callboard\/decision/,
    );
  });

  it('is refused for built-ins that it would lack, by name', async () => {
    const rego = 'package callboard\ndecision := sprintf("%v", [time.now_ns(), crypto.md5(input.key)])';
    await expect(load(await build(rego))).rejects.toThrow(/lack: crypto.md5, time.now_ns\. .*input.localTime/);
  });

  it('is refused for built-ins that JavaScript would answer differently, by name', async () => {
    const uses =
      'regex.split("-", input.key), yaml.is_valid(input.key), yaml.marshal(input.key), yaml.unmarshal(input.key)';
    await expect(load(await build(`package callboard\ndecision := [${uses}]`))).rejects.toThrow(
      /lack: regex.split, yaml.is_valid, yaml.marshal, yaml.unmarshal\./,
    );
  });

  it('decides without a promise', async () => {
    const policy = await load(await build(RULES));
    expect(policy.decide(call('status', {}), NO_CALLS)).toEqual({ effect: 'allow', revision: 'v7' });
  });
});

describe.skipIf(!opa)('an OPA server', () => {
  it("decides under its bundle's revision, and denies on a conflict, a wrong token or once it is down", async () => {
    const folder = folderWith({
      'rules.rego': RULES,
      'authz.rego': 'package system.authz\ndefault allow := false\nallow if input.identity == "s3cret"',
      'data.json': DATA,
      '.manifest': '{"revision": "v7"}',
    });
    const server = await serve('--authentication=token', '--authorization=basic', '--bundle', folder);
    const policy = await load(new URL(server.url.replace('//', '//s3cret@')));
    expect(await policy.decide(call('status', {}), NO_CALLS)).toEqual({ effect: 'allow', revision: 'v7' });
    expect(await policy.decide(call('other', {}), NO_CALLS)).toMatchObject(denied(/no decision/));
    expect(await policy.decide(call('conflict', {}), NO_CALLS)).toMatchObject(denied(/status 500.*multiple outputs/));
    expect(await (await load(server.url)).decide(call('status', {}), NO_CALLS)).toMatchObject(denied(/status 401/));
    await server.stop();
    expect(await policy.decide(call('status', {}), NO_CALLS)).toMatchObject(denied(/ECONNREFUSED|ECONNRESET|closed/));
  });

  it("agrees with policy.wasm on the building's rules", async () => {
    const server = await load((await serve('--ignore', '*.wasm', POLICIES)).url);
    const compiled = await load(join(POLICIES, 'policy.wasm'));
    const mostly = <T>(usual: fc.Arbitrary<T>) =>
      fc.oneof({ arbitrary: usual, weight: 5 }, fc.jsonValue({ maxDepth: 1 }), fc.string({ unit: 'binary' }));
    const door = mostly(fc.constantFrom('lobby', 'Büro "3"', 'stairwell-north', '\tFIRE-EXIT-1', '\u00a0fire-exit'));
    const tools = ['door_unlock', 'door_lock', 'lockdown_affected_zones', 'set_setpoint', 'set_lighting'];
    const input = fc.record({
      door_id: door,
      doors: mostly(fc.array(door, { maxLength: 2 })),
      incident_id: mostly(fc.constant('i-1')),
      zone_id: mostly(fc.constant('lab')),
      severity: mostly(fc.constantFrom('SEVERITY_CRITICAL', 'SEVERITY_HIGH', 'SEVERITY_LOW')),
      duration_seconds: mostly(fc.constantFrom(0, 0.5, 300, 300.01, 1e21, 1e-7)),
      setpoint_f: mostly(fc.constantFrom(64.39, 64.4, 72, 78.8, Math.fround(78.8), 78.81, -70, 1e300)),
      level: mostly(fc.constantFrom(-0.1, 0, 99.5, 100, 101)),
    });
    const effects = new Set();
    const property = fc.asyncProperty(fc.constantFrom(...tools), input, fc.nat(23), async (tool, args, hour) => {
      const agent =
        { door_unlock: 'access', door_lock: 'access', set_setpoint: 'energy', set_lighting: 'automation' }[tool] ??
        'security';
      const request = call(tool, args, { agent, localTime: { ...unlock(5).localTime, hour } });
      const decision = await compiled.decide(request, NO_CALLS);
      expect(await server.decide(request, NO_CALLS)).toEqual({ ...decision, revision: 'unknown' });
      effects.add(decision.effect);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
    expect(effects.size).toBe(3);
  });
});

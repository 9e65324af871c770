import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createSystem, type PolicyInput, signEvent } from 'callboard';
import { createTestSystem, signedAs } from 'callboard/testing';
import { beforeAll, describe, expect, it } from 'vitest';
import { statusOf } from '../../src/base/error-status.js';
import type { ErrorCode } from '../../src/base/errors.js';
import { eventually, expectBalanced, type LoggedSystem, scratchFolder, startSystem } from '../support/systems.js';
import { authority, type Issued, pem, signerOf, svid, writeSvid } from './pki.js';

const agents = new URL('./fixtures/agents.js', import.meta.url);
const READER = 'spiffe://example.org/readers/lobby';
const CLERK = 'spiffe://example.org/agents/clerk';
const [root, partner] = [authority(), authority()];
const reader = svid(root, READER);
const node = svid(root, 'spiffe://example.org/node');
const folder = scratchFolder();
const asked: PolicyInput[] = [];
const options = {
  agents,
  workers: 1,
  dataDir: scratchFolder(),
  identity: { ...writeSvid(folder, node, root), federated: { 'partner.example': join(folder, 'partner.pem') } },
  policy: (input: PolicyInput) => ({ effect: asked.push(input) ? ('allow' as const) : ('deny' as const) }),
};
let system: LoggedSystem;

beforeAll(async () => {
  writeFileSync(options.identity.federated['partner.example'], pem(partner.der));
  system = await startSystem(options);
});

const sign = (key: string, event: object, by: Issued = reader) =>
  signEvent({ type: 'note', ...event }, { identity: signerOf(by), subject: `vault.${key}` });

async function seen(key: string, agent = 'vault') {
  await system.idle();
  return ((await system.inspect(agent, key))?.context as any)?.seen;
}

async function lettersOf(key: string) {
  await system.idle();
  return (await system.deadLetters.list()).filter((letter) => letter.key === key);
}

describe('an agent with signedBy', () => {
  it('takes a broadcast from an agent that it lists, and from no other', async () => {
    await system.send(
      'safe',
      'all',
      signEvent({ type: 'note', id: '1' }, { identity: signerOf(reader), agent: 'safe', key: 'all' }),
    );
    for (const agent of ['visitor', 'clerk']) await system.send(agent, 'caster', { type: 'broadcast' });
    expect(await seen('all', 'safe')).toEqual([
      ['1', READER],
      ['all', CLERK],
    ]);
    expect(await lettersOf('caster')).toMatchObject([{ agent: 'visitor', code: 'UNSIGNED_EVENT' }]);
  });

  it('gives the verified identity to the machine, the policy and the audit, also after the event was postponed', async () => {
    const ops = 'spiffe://partner.example/ops';
    const events = [sign('a', { type: 'open', id: '1' }), sign('a', { type: 'open', id: '2' }, svid(partner, ops))];
    await Promise.all(events.map((event) => system.publish('vault.a', event)));
    expect(await seen('a')).toEqual([
      ['1', READER],
      ['2', ops],
    ]);
    const agentId = 'spiffe://example.org/agents/vault';
    expect(asked.filter(({ key }) => key === 'a')).toMatchObject([{ identity: READER, agentId }, { identity: ops }]);
    const results = (await system.audit.list()).filter(({ key, kind }) => key === 'a' && kind === 'result');
    expect(results.map(({ event }) => event?.identity)).toEqual([READER, ops]);
  });

  it.each([
    ['unsigned', () => ({ type: 'note' }), 'UNSIGNED_EVENT', /has no signature/],
    ['altered', (key: string) => ({ ...sign(key, { data: 1 }), data: 2 }), 'INVALID_SIGNATURE', /altered/],
    ['moved', () => sign('elsewhere', {}), 'INVALID_SIGNATURE', /for the subject "vault.elsewhere"/],
    ['claimed', () => signedAs(READER, { type: 'note' }), 'INVALID_SIGNATURE', /not a detached JWS/],
    ['foreign', (key: string) => sign(key, {}, svid(authority(), READER)), 'UNTRUSTED_IDENTITY', /no CA in the bundle/],
    ['unlisted', (key: string) => sign(key, {}, node), 'UNTRUSTED_IDENTITY', /is signed by spiffe:..example.org.node/],
    [
      'expired',
      (key: string) => sign(key, {}, svid(root, READER, { notAfter: Date.now() - 5000 })),
      'IDENTITY_EXPIRED',
      /expired at/,
    ],
  ])(
    'makes an event that is %s a dead letter, and does so again when it is replayed',
    async (key, make, code, reason) => {
      await system.publish(`vault.${key}`, make(key));
      const [first] = await lettersOf(key);
      await system.deadLetters.replay(first!.id);
      const expected = { agent: 'vault', code, reason: expect.stringMatching(reason) };
      expect([first, ...(await lettersOf(key))]).toMatchObject([expected, expected]);
      expect(statusOf(first!.code as ErrorCode)).toBe(403);
      expect(await seen(key)).toBeUndefined();
      expectBalanced(system.stats());
    },
  );

  it('takes a sent event only at the actor that it was signed for', async () => {
    const event = signEvent({ type: 'note', id: '1' }, { identity: signerOf(reader), agent: 'vault', key: 'b' });
    await Promise.all([
      system.send('vault', 'b', event),
      system.send('vault', 'b2', event),
      system.send('safe', 'b', event),
      system.publish('vault.b', event),
    ]);
    expect([await seen('b'), await seen('b2'), await seen('b', 'safe')]).toEqual([
      [['1', READER]],
      undefined,
      undefined,
    ]);
    const refused = [...(await lettersOf('b')), ...(await lettersOf('b2'))];
    expect(refused.map(({ code }) => code)).toEqual(Array(3).fill('INVALID_SIGNATURE'));
    await expect(system.deadLetters.replay(refused[2]!.id)).rejects.toThrow(/can never be delivered/);
  });

  it("lets no other sender use up an event's id, and drops a repeat even if it is signed anew", async () => {
    const event = { type: 'note', id: '1', source: '/lobby' };
    const other = 'spiffe://example.org/readers/other';
    const again = signEvent(event, { identity: signerOf(reader), subject: 'vault.c', expiresInMs: 9000 });
    for (const one of [event, sign('c', event, svid(root, other)), sign('c', event), again])
      await system.publish('vault.c', one);
    expect(await seen('c')).toEqual([
      ['1', other],
      ['1', READER],
    ]);
  });

  it('keeps the signer of an event whose turn failed, for its replay', async () => {
    await system.publish('vault.d', sign('d', { type: 'fail' }));
    await system.deadLetters.replay((await lettersOf('d'))[0]!.id);
    expect(await lettersOf('d')).toMatchObject([{ code: 'TURN_FAILED', event: { signedBy: READER } }]);
  });

  it('takes what a listed agent tells or emits, as signed by that agent', async () => {
    await system.send('clerk', 'e', { type: 'tell', id: '1', data: { agent: 'vault', key: 'e' } });
    await system.send('clerk', 'e', { type: 'emit', id: '2', data: { topic: 'vault.e' } });
    await system.send('visitor', 'e', {
      type: 'tell',
      id: '3',
      source: '/agents/clerk/e',
      data: { agent: 'vault', key: 'e' },
    });
    expect(await seen('e')).toEqual([
      ['1', CLERK],
      ['2', CLERK],
    ]);
    expect(await lettersOf('e')).toMatchObject([{ code: 'UNSIGNED_EVENT', event: { id: '3' } }]);
  });

  it('lets no sender set signedBy for an agent that asks for no signature', async () => {
    const extra = { signedBy: READER };
    await system.send('clerk', 'f', { type: 'note', id: '1', ...extra });
    await system.publish('clerk.f', { type: 'note', id: '2', ...extra });
    await system.idle();
    await system.publish('vault.f', sign('f', { type: 'tell', id: '3', data: { agent: 'clerk', key: 'f', extra } }));
    await system.idle();
    await system.send('visitor', 'f', { type: 'emit', id: '4', data: { topic: 'clerk.f', extra } });
    expect(await seen('f', 'clerk')).toEqual(['1', '2', '3', '4'].map((id) => [id, null]));
  });

  it("tells the policy of no identity that a machine took from a sender's data", async () => {
    await system.publish('vault.g', sign('g', { type: 'later', data: { signedBy: CLERK } }));
    await eventually(() => expect(asked.find(({ key }) => key === 'g')).toBeDefined());
    expect(asked.find(({ key }) => key === 'g')!.identity).toBeUndefined();
  });

  it('follows the bundle, also in a shard that replaces a dead one', { tags: 'slow' }, async () => {
    const next = authority();
    await system.publish('vault.h', sign('h', { id: '1' }, svid(next, READER)));
    const [early] = await lettersOf('h');
    writeSvid(folder, svid(next, 'spiffe://example.org/node'), next);
    await eventually(() => expect(system.logs.filter(({ message }) => message === 'loaded an SVID')).toHaveLength(2));
    await system.publish('vault.h', sign('h', { id: '2' }));
    await system.send('visitor', 'crash', { type: 'spin' });
    await system.deadLetters.replay(early!.id);
    expect(await seen('h')).toEqual([['1', READER]]);
    expect(await lettersOf('h')).toMatchObject([{ code: 'UNTRUSTED_IDENTITY', event: { id: '2' } }]);
    expect(system.logs.map(({ message }) => message)).toContain('replacing a shard');
  });

  it('does not start without an identity, or in another trust domain', async () => {
    const bare = { ...options, durable: false, logger: false as const };
    await expect(createSystem({ ...bare, identity: undefined })).rejects.toThrow(/takes only signed events/);
    await expect(createSystem({ ...bare, trustDomain: 'other.example' })).rejects.toThrow(/the node's SVID is/);
  });

  it('can be tested with signedAs', async () => {
    const test = await createTestSystem({ agents, trustDomain: 'example.org', policy: options.policy, logger: false });
    await test.send('vault', 'a', signedAs(READER, { type: 'note', id: '1' }));
    await test.send('vault', 'a', signedAs('spiffe://example.org/nobody', { type: 'note' }));
    await test.send('vault', 'a', { type: 'note' });
    await test.publish('vault.a', sign('a', { id: '2' }));
    await test.send('clerk', 'a', { type: 'tell', id: '3', data: { agent: 'vault', key: 'a' } });
    expect((await test.inspect('vault', 'a'))?.context).toEqual({
      seen: [
        ['1', READER],
        ['2', READER],
        ['3', CLERK],
      ],
    });
    expect((await test.deadLetters.list()).map(({ code }) => code)).toEqual(['UNTRUSTED_IDENTITY', 'UNSIGNED_EVENT']);
  });
});

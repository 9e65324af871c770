import { describe, expect, it } from 'vitest';
import { emit } from 'xstate';
import { type Agent, tell } from '../../src/index.js';
import { expectBalanced } from '../support/systems.js';
import { agentOf, fail, log, type Settings, start } from './support.js';

const noting = (types: string[], subscribe: Settings['subscribe'] & {}, more: Settings = {}): Agent =>
  agentOf(
    { on: Object.fromEntries(types.map((type) => [type, { actions: log(({ event }) => event.type) }])) },
    { subscribe, ...more },
  );

const BOTH = ['badge', 'unlock'];
const BADGES = { subject: 'readers.*', types: ['badge'] };

/** A system on which each of these has run in turn. */
async function after(...releases: (Agent | Agent[])[]) {
  const test = await start(releases[0]!, { partitions: 4 });
  for (const agents of releases.slice(1)) await test.deploy(agents);
  async function publish(subject: string, ...types: string[]) {
    for (const type of types) await test.system.publish(subject, { type, subject: 'k' });
  }
  async function replay() {
    await test.system.deadLetters.replayAll({});
    await test.system.idle();
  }
  return { ...test, publish, replay };
}

describe('the `types` of a subscription', () => {
  it('make any other type a dead letter before the `key` function, also when that is replayed', async () => {
    const keyed = new Set<string>();
    const key = ({ type }: { type: string }) => (keyed.add(type) ? 'k' : '');
    const { system, publish, logged, replay, deploy } = await after(noting(BOTH, [BADGES], { key }));
    await publish('readers.east', 'unlock', 'badge');
    await replay();
    expect([await logged(), [...keyed]]).toEqual([['badge'], ['badge']]);
    expect(await system.deadLetters.list()).toMatchObject([
      {
        code: 'TYPE_NOT_ALLOWED',
        agent: 'a',
        subject: 'readers.east',
        reason: expect.stringContaining('"unlock" on the subject "readers.east", where it takes only "badge"'),
      },
    ]);
    expectBalanced(await system.stats());

    await deploy(noting(BOTH, [{ subject: 'readers.*', types: BOTH }], { key }));
    await replay();
    expect(await logged()).toEqual(['badge', 'unlock']);
  });

  it.each<[string, Settings['subscribe'] & {}, string[]]>([
    ['another list', [{ subject: 'readers.east', types: ['unlock'] }], BOTH],
    ['a list for another subject', [{ subject: 'readers.west', types: ['unlock'] }], ['badge']],
    ['the same pattern, bare', ['readers.*'], [...BOTH, 'other']],
    ['a wider pattern, bare', ['readers.>'], [...BOTH, 'other']],
    ['plain messages', [{ subject: 'readers.*', type: 'unlock' }], BOTH],
  ])('add up with %s', async (_, more, taken) => {
    const { publish, logged } = await after(noting([...BOTH, 'other'], [BADGES, ...more]));
    await publish('readers.east', ...BOTH, 'other');
    expect(await logged()).toEqual(taken);
  });

  it('put each type on the subject of its name if there is no `subject`', async () => {
    const { system, publish, logged, codes } = await after(noting(BOTH, [{ types: BOTH }]));
    for (const subject of BOTH) await publish(subject, ...BOTH);
    expect([await logged(), await codes()]).toEqual([BOTH, ['TYPE_NOT_ALLOWED', 'TYPE_NOT_ALLOWED']]);
    expect((await system.manifest()).agents[0]).toMatchObject({
      subjects: BOTH,
      typedSubjects: BOTH.map((type) => ({ subject: type, types: [type] })),
    });
  });

  it('hold for an emit and for one agent alone, and not for `send` or `tell`', async () => {
    const actions = [emit({ type: 'unlock', topic: 'readers.east' }), tell('a', 'k', { type: 'unlock' })];
    const sender = agentOf({ on: { go: { actions } } }, { name: 'sender' });
    const open = noting(BOTH, ['readers.*'], { name: 'open' });
    const { system, send, logged } = await after([noting(BOTH, [BADGES]), sender, open]);
    await system.send('sender', 'k', { type: 'go' });
    await send('unlock');
    expect(await logged()).toEqual(['unlock', 'unlock']);
    expect((await system.inspect('open', 'k'))?.context.log).toEqual(['unlock']);
    expect(await system.deadLetters.list()).toMatchObject([{ code: 'TYPE_NOT_ALLOWED', agent: 'a' }]);
  });

  it.each([
    [{ subject: 'a', types: [] }, /one or more event types/],
    [{ subject: 'a', types: ['door.*'] }, /no wildcard/],
    [{ subject: 'a', types: 'a' }, /an array/],
    [{ subject: 'a', types: ['a'], type: 'a' }, /type/],
    [{ subject: undefined, types: ['a'] }, /subject/],
    [{ subject: 'a', types: undefined }, /types/],
    [{ types: ['a b'] }, /white space/],
    [{ types: ['a.>'] }, /wildcard/],
  ])('refuse the entry %j', (entry, message) => {
    expect(() => noting([], [entry as never])).toThrow(message);
  });
});

describe('across releases', () => {
  const strict = noting(BOTH, [BADGES]);
  const other = noting([], [], { name: 'other' });

  it.each(['earlier', 'later'])('a refused type is not kept for an %s release without `types`', async (when) => {
    const [open, narrow] = [noting(BOTH, ['readers.*']), noting(['badge'], [BADGES])];
    const { system, publish, codes, deploy, logged } = await after(...(when === 'later' ? [narrow] : []), open, narrow);
    await publish('readers.east', 'unlock', 'badge');
    expect([await codes(), (await system.stats()).kept]).toEqual([['TYPE_NOT_ALLOWED'], 0]);
    await deploy(open);
    expect(await logged()).toEqual(['badge']);
  });

  it.each<[string, Agent, string, string[]]>([
    ['the type', noting(['badge'], ['readers.*']), 'readers.east', ['badge']],
    ['the type, on a subject that they drop', noting(['badge'], ['old.*']), 'old.east', ['badge']],
    ['the subject', noting(BOTH, []), 'readers.east', ['badge']],
    ['the agent', other, 'readers.east', ['badge']],
  ])('hold for what was kept by code that lacks %s', async (_, old, subject, taken) => {
    const { system, publish, deploy, logged, codes, replay } = await after(old, strict, old);
    await publish(subject, 'unlock', 'badge');
    expect(await codes()).toEqual([]);
    await deploy(strict);
    await replay();
    expect([await logged(), await codes()]).toEqual([taken, ['TYPE_NOT_ALLOWED']]);
    expect(await system.stats()).toMatchObject({ kept: 0, pending: 0 });
    expectBalanced(await system.stats());
  });

  it('hold for a type that code without them had dropped, and set aside', async () => {
    const { publish, deploy, logged, codes } = await after(strict, noting(['badge'], ['readers.*']));
    await publish('readers.east', 'unlock');
    await deploy(strict);
    expect([(await logged()) ?? [], await codes()]).toEqual([[], ['TYPE_NOT_ALLOWED']]);
  });

  it('hold before the `key` function for what was kept with no key', async () => {
    const keyed = new Set<string>();
    const next = noting(BOTH, [BADGES], { key: ({ type }) => (keyed.add(type) ? 'k' : '') });
    const { system, publish, deploy, logged, codes } = await after(other, next, other);
    await publish('readers.east', 'unlock', 'badge');
    await deploy(next);
    expect([await logged(), await codes(), [...keyed]]).toEqual([['badge'], ['TYPE_NOT_ALLOWED'], ['badge']]);
    expectBalanced(await system.stats());
  });

  it('hold for the replay of an event whose turn failed under code without them', async () => {
    const { system, publish, deploy, logged } = await after(
      agentOf({ on: { unlock: { actions: fail } } }, { subscribe: ['readers.*'] }),
    );
    await publish('readers.east', 'unlock');
    await deploy(strict);
    const [letter] = await system.deadLetters.list();
    await expect(system.deadLetters.replay(letter!.id)).rejects.toMatchObject({ code: 'TYPE_NOT_ALLOWED' });
    expect([(await logged()) ?? [], await system.deadLetters.list()]).toEqual([[], [letter]]);
  });

  it('keep, in order, a type that a later release lists on the subject', async () => {
    const wider = noting(BOTH, [{ subject: 'readers.*', types: BOTH }]);
    const { system, publish, deploy, logged, codes } = await after(strict, wider, strict);
    await publish('readers.east', 'unlock', 'other', 'badge');
    await system.restart();
    expect((await system.releases.list()).kept).toMatchObject([
      { kind: 'listed', name: 'readers.* unlock', events: 2, releases: [expect.any(String)] },
    ]);
    await deploy(wider);
    expect([await logged(), await codes()]).toEqual([['unlock', 'badge'], ['TYPE_NOT_ALLOWED']]);
  });

  it('refuse a type that only an earlier release listed', async () => {
    const { publish, codes } = await after(noting(BOTH, [{ subject: 'readers.*', types: BOTH }]), strict);
    await publish('readers.east', 'unlock');
    expect(await codes()).toEqual(['TYPE_NOT_ALLOWED']);
  });
});

import { createHash, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connectSystem, defineAgent, type System, type SystemOptions } from 'callboard';
import { conversationKey, createOrchestrator, defineChatAgent } from 'callboard/llm';
import { createTestSystem } from 'callboard/testing';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { createMachine } from 'xstate';
import { Attachments } from '../../src/actor/attachments.js';
import { currentTurn } from '../../src/agent/turn-scope.js';
import { TABLES } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';
import { Table } from '../../src/store/table.js';
import { cli } from '../cli/child.js';
import { fixture, untilShared, useServer } from '../cluster/support.js';
import { backupWith, filesWith } from '../erasing/support.js';
import { startProgram } from '../support/programs.js';
import { eventually, scratchFolder, startSystem, upTo } from '../support/systems.js';

const MIB = 2 ** 20;
const engine = { generate: async () => ({ text: 'Noted.' }) };
const options = {
  agents: fileURLToPath(new URL('./fixtures/agents.js', import.meta.url)),
  services: { engine },
  policy: () => ({ effect: 'allow' }) as const,
  workers: 1,
};
const rig = useServer();
afterEach(() => rig.reset());

const start = (more: Partial<SystemOptions>) => startSystem({ ...options, ...more });
const chatOf = (system: System<any>) => createOrchestrator(system, 'assistant');
const fileOf = (data: Uint8Array) => ({ mediaType: 'application/pdf', data });
const hashOf = (data: Uint8Array): string => createHash('sha256').update(data).digest('hex');
const namesOf = async (system: System<any>, caller: string): Promise<string[]> =>
  (await system.attachments('assistant', conversationKey({ caller }), { prefixes: [''] })).items.map(([name]) => name);

/** The store orders only keys of up to 600 characters. The last three are the same in UTF-8 or with no escapes. */
const CALLERS = ['ana', 'ana/default', '/'.repeat(300), 'é😀\t\n"%', 'a\ud800', 'a\ufffd', 'a\\ud800'];

/** Returns a check that a system has it all. */
async function fill(system: System<any>): Promise<(system: System<any>) => Promise<void>> {
  const chat = chatOf(system);
  const data = randomBytes(10 * MIB);
  await chat.handle({ caller: 'ana', text: 'The plans', files: [fileOf(data)] });
  const { id } = (await chat.transcript({ caller: 'ana' })).history[0]!.files![0]!;
  await Promise.all(CALLERS.map((caller, at) => chat.handle({ caller, text: `I am number ${at}` })));
  // Together they are more than a NATS message, a page of attachments, and a log between two folds.
  for (const n of upTo(80)) await chat.handle({ caller: 'ben', text: `${n} ${'x'.repeat(30_000)}` });
  const read = (from: System<any>) =>
    Promise.all([...CALLERS, 'ben'].map((caller) => chatOf(from).transcript({ caller })));
  const transcripts = await read(system);
  expect(transcripts.map(({ replies }) => replies.length)).toEqual([2, ...CALLERS.slice(1).map(() => 1), 80]);
  expect(transcripts.slice(0, -1).map(({ history }) => history.at(-2)!.text)).toEqual(
    CALLERS.map((_, at) => `I am number ${at}`),
  );
  return async (other) => {
    expect(await read(other)).toEqual(transcripts);
    expect(hashOf((await chatOf(other).file({ caller: 'ana', id })).data)).toBe(hashOf(data));
  };
}

it('keeps transcripts and files through a compaction, a restart, and a restore with other partitions', {
  tags: 'slow',
  timeout: 120_000,
}, async () => {
  const [dataDir, copy, backup] = [scratchFolder(), join(scratchFolder(), 'data'), join(scratchFolder(), 'backup')];
  const first = await start({ dataDir, partitions: 4 });
  const expectWhole = await fill(first);
  await first.purge('assistant', 'nobody');
  await first.compact();
  await expectWhole(first);
  await first.stop();
  const second = await start({ dataDir });
  await expectWhole(second);
  await second.stop();

  expect(await cli(['export', backup, '--data-dir', dataDir])).toMatchObject({ code: 0 });
  expect(await cli(['import', backup, '--data-dir', copy, '--partitions', '7'])).toMatchObject({ code: 0 });
  expect(await cli(['import', backup, '--nats', rig.server.url, '--partitions', '3'])).toMatchObject({ code: 0 });

  await expectWhole(await start({ dataDir: copy }));
  await expectWhole(await rig.node({ ...options, partitions: 3 }));
});

it('serves them from either node and from a client, and after a node is gone', {
  tags: 'slow',
  timeout: 120_000,
}, async () => {
  const [first, second] = [await rig.node(options), await rig.node(options)];
  await untilShared([
    [first, 2],
    [second, 2],
  ]);
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  const expectWhole = await fill(client);
  for (const node of [first, second]) await expectWhole(node);

  await first.stop();
  await expectWhole(client);
  await second.stop();
  await rig.node(options);
  await expectWhole(client);
});

it('has them all after the node that stored them is killed', { tags: 'slow', timeout: 120_000 }, async () => {
  const shared = { agents: options.agents, nats: rig.server.url, jetstream: { leaseMs: 1000 } };
  // It has no engine, so each reply is a failure's, which is stored as any other.
  const dying = startProgram([process.execPath, fixture('node.js'), JSON.stringify(shared)]);
  await eventually(() => expect(dying.lines).toContain('ready'));
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  const expectWhole = await fill(client);

  dying.child.kill('SIGKILL');

  await expectWhole(await rig.node({ ...options, ...shared }));
});

it("leaves nothing of a conversation that is deleted or purged, and all of its neighbours'", async () => {
  const dataDir = scratchFolder();
  const system = await start({ dataDir, partitions: 1 });
  const chat = chatOf(system);
  const markOf = (caller: string): string => `${caller}-said-so`.padEnd(24, '.');
  const marksOf = (caller: string): string[] => [markOf(caller), btoa(markOf(caller))];
  for (const caller of ['an', 'ann', 'anna', 'annabel']) {
    const data = Buffer.from(markOf(caller).repeat(30_000));
    await chat.handle({ caller, text: markOf(caller), files: [fileOf(data)] });
  }
  const neighbours = () => Promise.all(['an', 'annabel'].map((caller) => namesOf(system, caller)));
  const before = await neighbours();
  expect(filesWith(dataDir, marksOf('anna').slice(1))).not.toEqual([]);

  await chat.delete({ caller: 'ann' });
  await system.purge('assistant', conversationKey({ caller: 'anna' }));
  await system.compact();

  expect([await namesOf(system, 'ann'), await namesOf(system, 'anna')]).toEqual([[], []]);
  expect(await neighbours()).toEqual(before);
  expect(filesWith(dataDir, marksOf('anna'))).toEqual([]);
  expect(await backupWith(['--data-dir', dataDir], marksOf('ann'))).toEqual([]);
});

it('keeps only the message that comes right after a deletion', async () => {
  const system = await start({});
  const chat = chatOf(system);
  await chat.handle({ id: 'old', text: 'Old' });
  const send = (type: string, data: object) => system.send('assistant', conversationKey({}), { type, data });

  await Promise.all([
    send('conversation.message', { id: 'doomed', text: 'Doomed' }),
    send('conversation.delete', {}),
    send('conversation.message', { id: 'old', text: 'New' }),
  ]);

  await chat.reply({ id: 'old' }, { waitMs: 30_000 });
  expect((await chat.transcript({})).history.map(({ text }) => text)).toEqual(['New', 'Noted.']);
  expect(await namesOf(system, 'local')).toHaveLength(3);
});

async function testSystem(settings: object): Promise<any> {
  const agents = [defineChatAgent({ name: 'assistant', engine, ...settings })];
  const system = await createTestSystem({ agents, policy: options.policy, logger: false });
  onTestFinished(() => system.stop({ timeoutMs: 0 }));
  return system;
}

it('leaves nothing of a conversation that is forgotten', async () => {
  const system = await testSystem({ forgetAfterMs: 60_000 });
  await chatOf(system).handle({ caller: 'ana', text: 'Hello', files: [fileOf(randomBytes(10))] });
  await system.advance(30_000);
  await chatOf(system).handle({ caller: 'ben', text: 'Hello' });

  await system.advance(30_001);

  expect(await namesOf(system, 'ana')).toEqual([]);
  expect(await namesOf(system, 'ben')).toHaveLength(3);
});

it('writes nothing of a turn that fails, and all of the turns around it', async () => {
  function write({ event }: { event: any }): void {
    const turn = currentTurn('write');
    turn.attach('all.', (turn.attachment('all.') ?? '') + event.data);
    turn.attach(`${event.data}.`, 'written');
    if (event.data === 'b') throw new Error('out of ink');
  }
  const agents = [defineAgent({ name: 'scribe', machine: createMachine({ on: { write: { actions: write } } }) })];
  const system: any = await createTestSystem({ agents, logger: false });
  onTestFinished(() => system.stop({ timeoutMs: 0 }));

  await Promise.allSettled(['a', 'b', 'c'].map((data) => system.send('scribe', 'one', { type: 'write', data })));

  const { items } = await system.attachments('scribe', 'one', { prefixes: [''] });
  expect(Object.fromEntries(items)).toEqual({ 'a.': 'written', 'all.': 'ac', 'c.': 'written' });
});

it('leaves nothing of a long text that a short one has replaced', async () => {
  const dataDir = scratchFolder();
  const system = await start({ dataDir });
  await chatOf(system).handle({ id: 'm', text: `Hello. ${'On second thoughts. '.repeat(100)}` });

  await chatOf(system).handle({ id: 'm', text: 'Hello.', replace: true });

  const lines = await backupWith(['--data-dir', dataDir], ['second thoughts']);
  expect(lines.filter((line) => line.startsWith(TABLES.attachments))).toEqual([]);
});

it('reads none of its long texts to delete an actor', () => {
  const stored = new Table(TABLES.attachments, 0, NOTHING_FOLDED);
  const attachments = new Attachments(stored);
  for (const id of ['assistant/ana', 'assistant/ben'])
    for (const n of upTo(50)) attachments.set(id, `f/${n}.`, 'x'.repeat(MIB / 2));
  let read = 0;
  function* scan(_: number, __: string, from: string) {
    for (const record of stored.ordered(from)) {
      read += record[1].length;
      yield record;
    }
  }
  const table = new Table(TABLES.attachments, 0, { ...NOTHING_FOLDED, scan });

  new Attachments(table).forget('assistant/ana');

  // A scan ends at the first record that is another's.
  expect(read).toBeLessThan(MIB);
  expect([...table.ordered()]).toHaveLength([...stored.ordered()].length / 2);
});

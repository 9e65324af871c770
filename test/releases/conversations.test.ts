// @module-tag isolated
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import type { Approval } from 'callboard';
import { createOrchestrator, type ModelMessage, type Orchestrator, type Transcript } from 'callboard/llm';
import { beforeAll, describe, expect, it } from 'vitest';
import { eventually, type LoggedSystem, startSystem } from '../support/systems.js';
import { type Copy, emptyJetStream, pathOf, unpack } from './stores.js';

/** What the release said of its store, just before it was killed. `conversations` are the idle ones. */
const facts: {
  time: string;
  approvals: Approval[];
  conversations: Record<string, Transcript & { forgetAt: string }>;
} = JSON.parse(readFileSync(pathOf('0.1.0/conversations.json'), 'utf8'));

// A queued message lasts an hour, so the store is always opened two minutes after it was made.
process.env.CLOCK_SHIFT_MS = String(Date.parse(facts.time) + 120_000 - Date.now());

const AGENTS = pathOf('conversations/agents.js');
const WAIT = { waitMs: 30_000 };
const callboard = (...args: string[]) =>
  promisify(execFile)(process.execPath, [pathOf('../../dist/cli/main.js'), ...args]);
const flagsOf = ({ nats, dataDir }: Copy['options']) => (nats ? ['--nats', nats as string] : ['--data-dir', dataDir!]);
const keyOf = (conversation: string): string => `code/ana/${conversation}`;
const at = (conversation: string, id = 'm1') => ({ caller: 'ana', conversation, id });
const approvalsIn = (conversation: string) => facts.approvals.filter(({ key }) => key === keyOf(conversation));
const embedded = async (): Promise<Copy['options']> => ({ dataDir: unpack('0.1.0/conversations.tar.gz') });

async function imported(options: Copy['options']): Promise<Copy['options']> {
  await callboard('import', pathOf('0.1.0/conversations.backup'), ...flagsOf(options), '--partitions', '3');
  return options;
}

/** A tool whose input begins with "slow" ends only once `release` is called. */
async function open(store: Copy['options']) {
  const { options } = await import('./conversations/agents.js');
  const [runs, requests]: [string[], ModelMessage[][]] = [[], []];
  let release = (): void => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  const services = {
    async run(call: string) {
      runs.push(call);
      if (call.includes(':slow')) await released;
      return `did ${call}`;
    },
    think: (messages: ModelMessage[]) => void requests.push(structuredClone(messages)),
  };
  const system = await startSystem({ ...options, ...store, agents: AGENTS, services });
  /** What the model was given for each step of the message that begins so. */
  const stepsOf = (text: string) =>
    requests.filter((messages) => messages.findLast((each) => each.role === 'user')!.text.startsWith(text));
  return { system, chat: createOrchestrator(system, 'assistant'), runs, stepsOf, release };
}

const resultsIn = (messages: ModelMessage[]): string[] =>
  messages.flatMap((each) =>
    each.role === 'tool' ? [each.content.match(/"errorCode":"(\w+)"/)?.[1] ?? each.content] : [],
  );

async function chunksOf(stream: AsyncIterable<object> | undefined): Promise<object[]> {
  const chunks = [];
  for await (const chunk of stream!) chunks.push(chunk);
  return chunks;
}

describe.each<[string, () => Promise<Copy['options']>]>([
  ['an embedded store', embedded],
  ['a backup in JetStream, with more partitions', async () => imported(await emptyJetStream())],
])('the conversations of 0.1.0 in %s', (_, copy) => {
  let store: Copy['options'];
  let opened: Awaited<ReturnType<typeof open>>;
  let system: LoggedSystem;
  let chat: Orchestrator;
  let checked: string;
  beforeAll(async () => {
    store = await copy();
    checked = (await callboard('check', AGENTS, '--json', ...flagsOf(store))).stdout;
    opened = await open(store);
    ({ system, chat } = opened);
  });

  const chatOf = (conversation: string) => (conversation === 'trimmed' ? createOrchestrator(system, 'brief') : chat);
  const say = (conversation: string, text: string) => chatOf(conversation).handle({ ...at(conversation, 'new'), text });
  const runsOf = (pattern: RegExp) => opened.runs.filter((call) => pattern.test(call)).sort();
  const approve = ({ id }: { id: string }) => system.approvals.decide(id, { approve: true, by: 'guard' });
  const storedOf = async (conversation: string) =>
    JSON.stringify([
      await system.inspect('assistant', keyOf(conversation)),
      await system.attachments('assistant', keyOf(conversation), { prefixes: [''] }),
    ]);

  it('pass `check`', () => {
    expect(JSON.parse(checked)).toMatchObject({ ok: true, problems: [], dropped: [] });
  });

  // It comes first, since to read a conversation would wake it.
  it('go on with no event, from a first step, a later step, and between two messages', async () => {
    const steps = { 'Ponder this': 1, 'Please charge:queued': 2, Last: 1, 'Please charge:early': 1, Next: 1 };
    await eventually(() => {
      for (const [text, count] of Object.entries(steps)) expect(opened.stepsOf(text), text).toHaveLength(count);
    });

    for (const last of [at('first', 'm3'), at('later'), at('between', 'm2')]) await chat.reply(last, WAIT);
    expect((await chat.transcript(at('first'))).history.map(({ text }) => text)).toEqual(
      ['Ponder this', 'Please charge:queued', 'Last'].flatMap((text) => [text, `Done: ${text}`]),
    );
    expect(resultsIn(opened.stepsOf('Please charge:early')[0]!)).toEqual(['did charge:early (seen)']);
    expect(await chat.reply(at('later'))).toMatchObject({ steps: 2, usage: { inputTokens: 20, outputTokens: 2 } });
    expect((await chat.transcript(at('between'))).replies.map(({ status }) => status)).toEqual([
      'cancelled',
      'answered',
    ]);
    expect(opened.stepsOf('Ponder that')).toEqual([]);
    expect(runsOf(/queued|early/)).toEqual(['charge:queued']);
  });

  it('are listed with their titles, and with the time at which they were last used', async () => {
    const { conversations } = await chat.list({ caller: 'ana' });

    expect(conversations).toHaveLength(12);
    expect(conversations.find(({ conversation }) => conversation === 'idle')).toMatchObject({
      title: 'Hello',
      messages: 4,
      open: 0,
      usage: { inputTokens: 60, outputTokens: 6 },
    });
    for (const { updatedAt } of conversations)
      expect(Date.parse(updatedAt)).toBeGreaterThan(Date.parse(facts.time) - 60_000);
  });

  it('keep the time at which they will be forgotten', async () => {
    const { timers } = (await system.inspect('assistant', keyOf('idle'), { details: true }))!;
    expect(timers).toMatchObject([{ at: facts.conversations.idle!.forgetAt }]);
  });

  it.each(['idle', 'trimmed', 'long', 'mixed'])(
    'read as they did, before a new message and after: %s',
    async (name) => {
      const { history, replies } = facts.conversations[name]!;
      const own = chatOf(name);
      const page = { ...at(name), limit: 1000 };
      const last = replies.at(-1)!;
      const read = async () => ({
        transcript: await own.transcript(page),
        messages: (await own.messages(page)).messages,
        replies: await Promise.all(replies.map(({ id }) => own.reply(at(name, id), WAIT))),
        chunks: await chunksOf(await own.resume(at(name, last.id))),
      });

      const before = await read();
      expect(before.transcript.history).toEqual(history);
      expect(before.transcript.replies.slice(-replies.length)).toEqual(replies);
      expect(before.replies).toEqual(replies);
      expect(before.messages.at(-1)).toMatchObject({ metadata: { status: last.status } });
      expect(await chunksOf(await own.resume({ caller: 'ana', conversation: name }))).toEqual(before.chunks);
      if (last.text) expect(before.chunks).toContainEqual(expect.objectContaining({ delta: last.text }));

      expect(await say(name, `After ${name}`)).toMatchObject({ status: 'answered' });

      const after = await read();
      expect(after.transcript.history.slice(0, -2)).toEqual(history);
      expect(after.messages.slice(0, -2)).toEqual(before.messages);
      expect(after).toMatchObject({ replies, chunks: before.chunks });
    },
  );

  it("give the model its calls with the engine's data, and no reason that was for approvers", async () => {
    const [messages] = opened.stepsOf('After idle');

    expect(resultsIn(messages!)).toEqual(['did look:a (seen)', 'did charge:b (seen)', 'DENIED', 'REJECTED']);
    expect(messages![3]).toMatchObject({
      engineData: [{ type: 'reasoning', text: 'They said: Please look:a charge:b' }],
      toolCalls: [{ engineData: { signature: 0 } }, { engineData: { signature: 1 } }],
    });
    expect(await storedOf('idle')).not.toContain('for approvers');
    expect((await system.inspect('assistant', keyOf('idle')))!.context.state).toEqual({ steps: 7 });
  });

  it('show a call that was refused as an error', async () => {
    const { messages } = await chat.messages(at('idle'));
    expect(messages.flatMap(({ parts }) => parts).filter(({ type }) => type === 'tool-unlock')).toMatchObject([
      { state: 'output-error', errorText: 'DENIED' },
      { state: 'output-error', errorText: 'REJECTED' },
    ]);
  });

  it('give the model the ended calls of a cancelled message, through middleware, and nothing that was blocked', () => {
    const [messages] = opened.stepsOf('After mixed');

    expect(messages!.flatMap((each) => (each.role === 'user' ? [each.text] : []))).toEqual([
      'Hello',
      'Fail',
      expect.stringMatching(/slow-alone.*withdrawn/s),
      expect.stringMatching(/slow-open.*withdrawn/s),
      'After mixed',
    ]);
    expect(resultsIn(messages!)).toEqual(['did look:ended (seen)']);
    expect(runsOf(/alone|open|ended/)).toEqual([]);
  });

  it('run no message again, not even one of which only the id was kept', async () => {
    const again = (n: number) => chat.handle({ ...at('long', `m${n}`), text: `Note ${n}` });

    expect(await Promise.all([3, 4].map(again))).toMatchObject([{ status: 'forgotten' }, { text: 'Done: Note 4' }]);
    expect(await chat.handle({ ...at('mixed', 'm2'), text: 'Forbidden' })).toMatchObject({ status: 'blocked' });
    await expect(chat.submit({ ...at('idle'), text: 'Other' })).rejects.toMatchObject({ code: 'CONFLICT' });
    expect(opened.stepsOf('Note')).toEqual([]);
    expect(opened.stepsOf('After long')[0]).toHaveLength(2 * 103 + 1);
  });

  it('take a new message for no repeat of one whose id was lost', async () => {
    const reply = await chat.handle({ ...at('long', 'earlier-1'), text: 'Fresh' });
    expect(reply.text).toBe('Done: Fresh');
  });

  it('lose the secrets of messages that were done, wherever those were repeated', async () => {
    const secrets = /hunter2|pin-4711/;
    expect(JSON.stringify(facts.conversations.secret)).toMatch(secrets);

    expect(await storedOf('secret')).not.toMatch(secrets);
    await say('secret', 'After secret');
    expect(await storedOf('secret')).not.toMatch(secrets);
    expect(opened.stepsOf('After secret')[0]).toContainEqual(
      expect.objectContaining({ toolCalls: [expect.objectContaining({ input: { password: '[redacted]' } })] }),
    );
  });

  it('keep the secret of a call that awaits approval until its message is done', async () => {
    const [{ id, tool, input, expiresAt }] = approvalsIn('password') as [Approval];
    expect((await chat.reply(at('password'))).approvals).toEqual([{ id, tool, input, expiresAt }]);

    await approve({ id });

    expect(await chat.reply(at('password'), WAIT)).toMatchObject({ text: 'Done: Please login:[redacted]' });
    expect(runsOf(/^login/)).toEqual(['login:swordfish']);
    expect(await storedOf('password')).not.toContain('swordfish');
  });

  it('withdraw an approval when its message is cancelled', async () => {
    const chunks = await chunksOf(await chat.resume(at('waiting')));
    expect(JSON.stringify(chunks)).toContain(approvalsIn('waiting')[0]!.id);

    await chat.cancel(at('waiting'));

    expect(await chat.reply(at('waiting'))).toMatchObject({ status: 'cancelled' });
    expect((await system.approvals.list()).filter(({ key }) => key === keyOf('waiting'))).toEqual([]);
  });

  it('ask anew for the approval of a step, and withdraw the old request', async () => {
    const { approvals } = await chat.reply(at('guarded'), { ...WAIT, until: ({ status }) => status === 'waiting' });
    const listed = (await system.approvals.list()).filter(({ key }) => key === keyOf('guarded'));
    expect(listed.map(({ id }) => id)).toEqual([approvals![0]!.id]);

    await approve(approvals![0]!);

    expect(await chat.reply(at('guarded'), WAIT)).toMatchObject({ text: 'Done: Hello' });
  });

  it('wait for no approval that was given, nor let a queued message overtake a running call', async () => {
    await eventually(() => expect(runsOf(/slow-free/)).toHaveLength(1));
    expect((await chat.transcript(at('approved'))).replies.map(({ status }) => status)).toEqual(['working', 'queued']);
    expect((await chat.reply(at('many'))).approvals!.map(({ id }) => id).sort()).toEqual(
      approvalsIn('many')
        .map(({ id }) => id)
        .sort(),
    );
  });

  it('finish a step of many calls, and run again only the idempotent ones that were running', async () => {
    const [first, second] = approvalsIn('many');
    await approve(second!);
    const { approvals } = await chat.reply(at('many'), { ...WAIT, until: (reply) => reply.approvals?.length === 1 });
    expect(approvals).toMatchObject([{ id: first!.id }]);
    await approve(first!);
    await system.send('oracle', 'north', { type: 'answer', data: 'yes' });
    opened.release();

    expect(await chat.reply(at('many'), WAIT)).toMatchObject({ status: 'answered', steps: 2 });
    const did = (...calls: string[]) => calls.map((call) => `did ${call} (seen)`);
    expect(opened.stepsOf('Please charge:paid').map(resultsIn)).toEqual([
      [
        ...did('charge:paid', 'look:found', 'unlock:twin', 'unlock:twin', 'unlock:slow-approved', 'look:slow-1'),
        'OUTCOME_UNKNOWN',
        'yes (seen)',
        ...did('look:slow-3', 'look:slow-4', 'charge:late', 'look:late'),
      ],
    ]);
    expect(runsOf(/paid|found|twin|slow-(\d|approved)|late|porch/).join(' ')).toBe(
      'charge:late look:late look:slow-1 look:slow-3 look:slow-4 unlock:slow-approved unlock:twin unlock:twin',
    );
    expect((await system.inspect('oracle', 'north'))!.context.questions).toBe(1);
    expect(await chat.reply(at('approved', 'm2'), WAIT)).toMatchObject({ text: 'Done: Next' });
  });

  it('leave no dead letter and no error, and repeat nothing at the next start', async () => {
    expect(await system.deadLetters.list()).toEqual([]);
    expect(system.logs.filter(({ level }) => level === 'error')).toEqual([]);
    const listed = await chat.list({ caller: 'ana' });
    await system.stop();

    const again = await open(store);
    await again.system.idle();

    expect(await again.chat.list({ caller: 'ana' })).toEqual(listed);
    expect([again.runs, again.stepsOf('')]).toEqual([[], []]);
    await again.system.stop();
  });
});

it('deletes a conversation of 0.1.0 in its first turn, and leaves no attachment', { tags: 'slow' }, async () => {
  const { system, chat } = await open(await embedded());

  await chat.delete(at('long'));

  expect(await system.inspect('assistant', keyOf('long'))).toBeUndefined();
  expect(await system.attachments('assistant', keyOf('long'), { prefixes: [''] })).toEqual({ items: [] });
  await system.stop({ timeoutMs: 0 });
});

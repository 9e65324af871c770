// @module-tag slow
import { fileURLToPath } from 'node:url';
import { createOrchestrator } from 'callboard/llm';
import { expect, it } from 'vitest';
import { untilShared, useServer } from '../cluster/support.js';
import { call, policy, scripted } from './support.js';

const rig = useServer();

it('carries conversations over from one node to another, and repeats no step and no tool', async () => {
  const unlocked = [];
  // Quotes double in size at each level of JSON, so this is the largest history that a conversation can have.
  const long = '"'.repeat(30_000);
  const engine = scripted(({ messages }) => {
    const { role, text } = messages.at(-1);
    return role === 'tool' ? 'Open.' : text === long ? long : [call('door.unlock', { door: text })];
  });
  const services = { engine, unlock: (door) => unlocked.push(door) };
  const options = { agents: fileURLToPath(new URL('./fixtures/agents.js', import.meta.url)), policy, services };
  const [first, second] = [await rig.node(options), await rig.node(options)];
  await untilShared([
    [first, 2],
    [second, 2],
  ]);
  const [before, after] = [first, second].map((node) => createOrchestrator(node, 'assistant'));
  const callers = ['a', 'b', 'c', 'd', 'e', 'f'];
  const messages = callers.map((caller) => ({ caller, id: 'm', text: caller }));
  const waitMs = 50_000;

  await Promise.all(messages.flatMap((message) => [before.submit(message), after.submit(message)]));
  const until = ({ status }) => status === 'waiting';
  const waiting = await Promise.all(messages.map((message) => before.reply(message, { waitMs, until })));
  await first.stop();
  await after.cancel(messages[0]);
  for (const { approvals } of waiting.slice(1)) {
    await second.approvals.decide(approvals[0].id, { approve: true, by: 'guard' });
  }

  const replies = await Promise.all(messages.map((message) => after.handle(message)));
  expect(replies.map(({ status }) => status)).toEqual(['cancelled', ...Array(5).fill('answered')]);
  expect(unlocked.sort()).toEqual(callers.slice(1));
  expect(engine.requests).toHaveLength(11);

  const large = await Promise.all([1, 2].map(() => after.handle({ text: long })));
  expect(large.map(({ status }) => status)).toEqual(['answered', 'answered']);
  expect(await second.deadLetters.list()).toEqual([]);
}, 120_000);

// Leaves a conversation in each state through a release's public API, and dies of SIGKILL.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSystem } from 'callboard';
import { conversationKey, createOrchestrator } from 'callboard/llm';
import { options } from './agents.js';

const { factsFile, ...store } = JSON.parse(process.argv[2]);
const never = new Promise(() => {});
const [started, pondered] = [[], []];
const system = await createSystem({
  ...options,
  ...store,
  agents: new URL('./agents.js', import.meta.url),
  partitions: 2,
  logger: false,
  services: {
    run(call) {
      started.push(call);
      return call.includes(':slow') ? never : `did ${call}`;
    },
    think(messages) {
      const { text } = messages.findLast(({ role }) => role === 'user');
      if (!(text.startsWith('Ponder') || (text.endsWith('and ponder') && messages.at(-1).role === 'tool'))) return;
      pondered.push(text);
      return never;
    },
  },
});

async function until(holds) {
  while (!(await holds())) await sleep(10);
}

const all = [];

/** Its messages have the ids m1, m2 and so on. */
function conversationNamed(conversation, agent = 'assistant') {
  const chat = createOrchestrator(system, agent);
  const address = { caller: 'ana', conversation };
  const key = conversationKey(address);
  const view = () => system.inspect(agent, key, { details: true });
  const approvals = async () => (await system.approvals.list()).filter((each) => each.key === key);
  let count = 0;
  const next = (text) => ({ ...address, id: `m${++count}`, text });
  all.push({ conversation, view, transcript: () => chat.transcript(address) });
  return {
    async say(...texts) {
      for (const text of texts) await chat.handle(next(text));
    },
    async submit(...texts) {
      for (const text of texts) await chat.submit(next(text));
    },
    cancel: (id) => chat.cancel({ ...address, id }),
    async decide(what, approve = true) {
      const find = async () => (await approvals()).find(({ input }) => input.what === what);
      await until(find);
      await system.approvals.decide((await find()).id, { approve, by: 'guard', reason: 'for approvers: I say so' });
    },
    untilWaiting: (wanted) => until(async () => (await approvals()).length === wanted),
    untilEnded: (wanted) =>
      until(async () => (await view()).context.current.calls.filter(({ content }) => content).length === wanted),
  };
}

const untilStarted = (...calls) => until(() => calls.every((call) => started.includes(call)));

async function addIdle() {
  const idle = conversationNamed('idle');
  await idle.say('Hello', 'Please look:a charge:b');
  await idle.submit('Please unlock:vault unlock:cellar');
  await idle.decide('cellar', false);
  await idle.say('Bye');

  await conversationNamed('trimmed', 'brief').say('One', 'Please look:two', 'Forbidden', 'Four', 'Five');
  // The release kept 100 replies.
  await conversationNamed('long').say(...Array.from({ length: 103 }, (_, at) => `Note ${at + 1}`));
  await conversationNamed('secret').say('It is hunter2', 'Please login:hunter2', 'Please pay:pin-4711', 'Thanks');

  const mixed = conversationNamed('mixed');
  await mixed.say('Hello', 'Forbidden', 'Fail');
  await mixed.submit('Please charge:slow-alone', 'Never mind');
  await untilStarted('charge:slow-alone');
  await mixed.cancel('m5');
  await mixed.cancel('m4');
  await mixed.submit('Please charge:slow-open look:ended');
  await mixed.untilEnded(1);
  await untilStarted('charge:slow-open');
  await mixed.cancel('m6');
}

async function addBusy() {
  await conversationNamed('first').submit('Ponder this', 'Please charge:queued', 'Last');
  await conversationNamed('later').submit('Please charge:early and ponder');

  const many = conversationNamed('many');
  const running = 'unlock:slow-approved look:slow-1 charge:slow-2 consult:north look:slow-3 look:slow-4';
  await many.submit(`Please charge:paid look:found unlock:twin unlock:twin ${running} charge:late look:late`);
  await many.decide('slow-approved');
  await untilStarted('unlock:slow-approved', 'look:slow-1', 'charge:slow-2', 'look:slow-3', 'look:slow-4');
  await many.untilWaiting(2);
  await until(() => system.inspect('oracle', 'north'));

  const approved = conversationNamed('approved');
  await approved.submit('Please unlock:porch unlock:slow-free', 'Next');
  await approved.decide('porch');
  await approved.untilEnded(1);
  await untilStarted('unlock:slow-free');

  const waits = { waiting: 'Please unlock:gate', guarded: 'Hello', password: 'Please login:swordfish' };
  for (const [name, text] of Object.entries(waits)) {
    const conversation = conversationNamed(name);
    await conversation.submit(text);
    await conversation.untilWaiting(1);
  }
}

await addIdle();
await addBusy();
const between = conversationNamed('between');
await between.submit('Ponder that', 'Next');
await until(() => pondered.length === 3);

const facts = { time: new Date().toISOString(), approvals: await system.approvals.list(), conversations: {} };
for (const { conversation, view, transcript } of all) {
  const { value, timers } = await view();
  if (value === 'idle') facts.conversations[conversation] = { ...(await transcript()), forgetAt: timers[0].at };
}
writeFileSync(factsFile, JSON.stringify(facts));

// A conversation leaves the state `between` by a timer.
await system.send('hourglass', 'only', { type: 'turn' });
await between.cancel('m1');
process.kill(process.pid, 'SIGKILL');

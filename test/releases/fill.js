// Fills a store through a release's public API, and dies of SIGKILL. `make.ts` runs it twice on each store, because an
// actor is parked only by other code than that which stored it.
import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSystem } from 'callboard';
import { createOrchestrator } from 'callboard/llm';
import { options } from './agents.js';

const { run, factsFile, ...store } = JSON.parse(process.argv[2]);
const started = [];
const system = await createSystem({
  ...options,
  ...store,
  agents: new URL(run === 'first' ? './agents.js' : './parking-agents.js', import.meta.url),
  partitions: 2,
  logger: 'error',
  services: {
    run(call) {
      started.push(call);
      return call.what === 'paid' ? 'receipt' : new Promise(() => {});
    },
  },
});
const chat = createOrchestrator(system, 'assistant');

const die = () => process.kill(process.pid, 'SIGKILL');
const send = (agent, key, type, data) => system.send(agent, key, { type, data });
const view = (agent, key) => system.inspect(agent, key, { details: true });
const audited = async (key, kind) => (await system.audit.list({ key })).some((record) => record.kind === kind);
const hasLetter = async (key) => (await system.deadLetters.list()).some((letter) => letter.key === key);

async function until(holds) {
  while (!(await holds())) await sleep(10);
}

async function addHistory() {
  for (const n of [1, 2, 3, 4])
    await system.send('diary', 'old', { type: 'note', id: `n${n}`, source: '/pen', data: n });
  await send('diary', 'values', 'note', [new Date(0), new Map([['a', 1n]]), new Set(['é\t\n']), Uint8Array.of(1, 2)]);
  // The embedded store keeps a key of this length under its hash.
  await send('diary', 'k'.repeat(700), 'note', 'long');
  await send('clerk', 'paid', 'charge', { what: 'paid' });
  await until(() => audited('paid', 'result'));
  await chat.handle({ caller: 'ana', id: 'm1', text: 'Hello' });
}

async function addDeadLetters() {
  await system.publish('notes.malformed', { type: 'note', subject: 'malformed', time: 'yesterday' });
  await send('pump', 'failed', 'use', 'water');
  await send('fuse', 'blown', 'use', 'surge');
  await send('fuse', 'blown', 'note', 'while stopped');
  await send('alarm', 'faulty', 'setFaulty');
  await send('clerk', 'careless', 'risk');
  await send('clerk', 'overtaken', 'charge', { what: 'cancelled' });
  await until(() => audited('overtaken', 'execution'));
  await send('clerk', 'overtaken', 'note', 'too late');
  await send('clerk', 'overtaken', 'cancel');
  for (const key of ['faulty', 'careless', 'overtaken']) await until(() => hasLetter(key));
}

/** Makes each partition fold its log, so that the store has records both folded and in a log. */
async function fold() {
  for (const key of ['ballast-a', 'ballast-b']) {
    for (let n = 0; n < (store.nats ? 10 : 30); n++) {
      await send('diary', key, 'replace', 'x'.repeat(50_000));
      await view('diary', key);
    }
    for (let n = 0; n < 3; n++) await send('diary', key, 'replace', '');
  }
}

/** A cluster moves a partition's oldest dead letters to a stream of their own once it has 8 MiB of them. */
async function overflowDeadLetters() {
  for (let n = 0; n < 9; n++) await send('fuse', 'blown', 'note', 'x'.repeat(950_000));
  await view('fuse', 'blown');
}

async function addWaits() {
  await send('clerk', 'door', 'unlock', { what: 'door' });
  await send('clerk', 'door', 'note', 'first');
  await send('clerk', 'idempotent', 'lookUp', { what: 'price' });
  await send('clerk', 'once', 'charge', { what: 'card' });
  await send('clerk', 'plain', 'plain', {});
  for (const key of ['idempotent', 'once', 'plain']) await until(() => audited(key, 'execution'));
  await send('clerk', 'ana', 'ask', { agent: 'oracle', key: 'north', event: { type: 'question' } });
  await send('alarm', 'after', 'set');
  await send('alarm', 'far', 'setFar');
  await chat.submit({ caller: 'ben', id: 'm1', text: 'Open the gate' });
  await until(async () => (await system.approvals.list()).length === 2);
  await send('lift', 'parked', 'note', 'up');
  await until(() => audited('parked', 'result'));
}

async function addLaterWaits() {
  await send('clerk', 'door', 'note', 'second');
  await send('clerk', 'door', 'note', 'third');
  await send('clerk', 'cy', 'ask', { agent: 'clerk', key: 'door', event: { type: 'report' } });
  await until(async () => (await view('clerk', 'door')).mail === 4);
  await send('clerk', 'ben', 'ask', { agent: 'oracle', key: 'south', event: { type: 'question' } });
  void system.ask('oracle', 'west', { type: 'question' }, { timeoutMs: 600_000 });
  for (const key of ['north', 'south', 'west'])
    await until(async () => (await view('oracle', key))?.value === 'pondering');
  await send('alarm', 'raise', 'remind', 'tea');
  await send('lift', 'parked', 'note', 'down');
  await system.send('diary', 'old', { type: 'note', id: 'n5', source: '/pen', data: 5 });
  await until(async () => (await view('diary', 'old')).context.log.length === 5);
}

/** What the release itself said of the store, for later ones to agree with. */
async function writeFacts() {
  const ids = (records) => records.map(({ id }) => id);
  const facts = {
    time: new Date().toISOString(),
    farDeadline: (await view('alarm', 'far')).timers[0].at,
    idempotentCall: started.find(({ tool }) => tool === 'lookUp').callId,
    approvals: await system.approvals.list(),
    deadLetters: ids(await system.deadLetters.list()),
    audit: ids(await system.audit.list()),
  };
  writeFileSync(factsFile, JSON.stringify(facts));
}

/** Dies after the commit of a turn, and before any receiver has that turn's outputs. */
async function dieWithUnsentOutputs() {
  if (store.nats) {
    // A subscriber would hear of the emit only after the server had it.
    const { write } = Socket.prototype;
    Socket.prototype.write = function (bytes, ...rest) {
      const text = Buffer.from(bytes).toString();
      if (/PUB (notes\.dispatched|callboard\.sys\.mail\.)/.test(text) && /by (emit|tell)/.test(text)) die();
      return write.call(this, bytes, ...rest);
    };
  } else {
    system.subscribe('notes.dispatched', die);
  }
  await send('courier', 'van', 'dispatch');
}

if (run === 'first') {
  await addHistory();
  await addDeadLetters();
  await send('lift', 'parked', 'charge', { what: 'ride' });
  await until(() => audited('parked', 'execution'));
  die();
} else {
  await addWaits();
  await fold();
  if (store.nats) await overflowDeadLetters();
  await addLaterWaits();
  await writeFacts();
  await dieWithUnsentOutputs();
}

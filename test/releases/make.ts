// Makes the stores of a release, in the folder named for its version: npx tsx test/releases/make.ts CHECKOUT
// CHECKOUT is a checkout of that release, installed and built. Use the oldest nats-server that the release supports.
import assert from 'node:assert/strict';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect } from 'nats';
import { startNatsServer } from '../support/nats-server.js';
import { archive, checkout, exported, here, jetstream, making, runUntilKilled, scratch, target } from './making.js';

/** In this checkout, `callboard` would mean the present code. */
function installRelease(): void {
  fs.mkdirSync(join(scratch, 'node_modules'));
  fs.symlinkSync(checkout, join(scratch, 'node_modules/callboard'));
  for (const name of ['xstate', 'zod'])
    fs.symlinkSync(join(checkout, 'node_modules', name), join(scratch, 'node_modules', name));
  for (const name of ['agents.js', 'parking-agents.js', 'shelving-agents.js', 'fill.js'])
    fs.cpSync(join(here, name), join(scratch, name));
  fs.writeFileSync(join(scratch, 'package.json'), '{ "type": "module" }');
  // A dead letter keeps its stack, whose frames would name this machine's folders.
  fs.appendFileSync(join(scratch, 'agents.js'), 'Error.stackTraceLimit = 0;\n');
}

async function fill(name: string, store: object): Promise<void> {
  for (const run of ['first', 'second'])
    await runUntilKilled(join(scratch, 'fill.js'), { run, factsFile: join(target, `${name}.json`), ...store });
}

/** Lines of a backup, in format 1. Without one of these, a test of that kind of record could pass on nothing. */
const RECORDS: Record<string, RegExp> = {
  'an `after`': /^aalarm\/after\t.*"timers":\[\{"id":"xstate\.after/m,
  'a delayed `raise`': /^aalarm\/raise\t.*"timers".*"reminder"/m,
  'a wake': /^talarm\/after\t/m,
  'postponed mail': /^h.*"third"/m,
  'a postponed ask': /^h.*"report".*"replyTo"/m,
  'a waiting approval': /^c.*"key":"door".*"phase":"awaiting"/m,
  'a started idempotent call': /^c.*"tool":"lookUp".*"phase":"started"/m,
  'a started call': /^c.*"key":"once".*"phase":"started"/m,
  'a started promise': /^c.*"tool":"clerk\.plain".*"phase":"started"/m,
  'recent calls': /^bclerk\/paid\t/m,
  "an asker's call": /^aclerk\/ana\t.*"src":"ask"/m,
  "an actor's reply address": /^aoracle\/north\t.*"replyTo".*"key":"ana"/m,
  "a node's reply address": /^aoracle\/west\t.*"replyTo".*"node"/m,
  'an unsent emit and tell': /^o(?=.*by emit).*by tell/m,
  "a parked actor's mail": /^h\d+\/lift\/parked.*"down"/m,
  "a parked actor's result": /^h\d+\/lift\/parked.*"result"/m,
  'a stopped actor': /^qfuse\/blown\t.*"stopped":true/m,
  'a letter from routing': /^d.*"stage":"routing"/m,
  'an overtaken letter': /^d.*"stage":"actor".*"OVERTAKEN"/m,
  "a timer's letter": /^d.*"stage":"timer".*"key":"faulty"/m,
  "a tool error's letter": /^d.*"stage":"timer".*"key":"careless"/m,
  'audit records': /^u/m,
  'duplicate marks': /^m/m,
  'remembered events': /^r\d+\/diary\/old/m,
  'a conversation': /^aassistant\/.*Hello/m,
};

/** Returns the backup's file. */
async function exportAndCheck(name: string, flags: string[], more: Record<string, RegExp> = {}): Promise<string> {
  const { file, text } = await exported(name, flags, { ...RECORDS, ...more });
  assert(!/^(adiary\/(told|emitted)\t|>.*by (emit|tell))/m.test(text), `the outputs have left the ${name} outbox`);
  return file;
}

async function makeEmbedded(): Promise<void> {
  const dataDir = join(scratch, 'embedded');
  await fill('embedded', { dataDir });
  archive(dataDir, 'embedded');
  await exportAndCheck('embedded', ['--data-dir', dataDir]);
}

/** One event by each way into the input stream, and a repeat that its partition has yet to drop. */
async function leaveUnreadInput(nats: string): Promise<void> {
  const release = await import(pathToFileURL(join(checkout, 'dist/index.js')).href);
  const producer = await connect({ servers: nats });
  const publish = (subject: string, id: string) => {
    const event = { specversion: '1.0', id, source: '/pen', type: 'note', subject: 'unread', data: id };
    return producer.jetstream().publish(subject, Buffer.from(JSON.stringify(event)));
  };
  await publish('notes.unread', 'plain');
  await publish(release.partitionSubject('notes.unread', 'unread', { partitions: 2 }), 'partitioned');
  await publish('notes.unread', 'plain');
  await producer.close();
  const client = await release.connectSystem({ nats, jetstream, logger: 'error' });
  await client.send('diary', 'unread', { type: 'note', data: 'sent' });
  await client.stop();
}

async function makeJetStream(): Promise<void> {
  const storeDir = join(scratch, 'jetstream');
  const server = await startNatsServer({ jetstream: true, storeDir });
  try {
    await fill('jetstream', { nats: server.url, jetstream });
    await leaveUnreadInput(server.url);
    await server.stop();
    archive(storeDir, 'jetstream');
    await server.restart();
    const backup = await exportAndCheck('jetstream', ['--nats', server.url], { 'unread input': /^>/m });
    fs.writeFileSync(join(target, 'jetstream.backup'), fs.readFileSync(backup));
  } finally {
    await server.stop();
  }
}

/** More dead letters than a partition of 0.1.0 keeps in memory, so that the oldest are in the stream NAME_DEAD. */
async function makeShelved(): Promise<void> {
  const storeDir = join(scratch, 'shelved');
  const server = await startNatsServer({ jetstream: true, storeDir });
  try {
    const release = await import(pathToFileURL(join(checkout, 'dist/index.js')).href);
    const agents = join(scratch, 'shelving-agents.js');
    const system = await release.createSystem({ agents, nats: server.url, jetstream, partitions: 1, logger: 'error' });
    for (let n = 1; n <= 100; n++) {
      // The first is larger, as a dead letter, than one NATS message.
      await system.send('sieve', 'a', {
        type: 'grain',
        data: { n: `${n}`, pad: 'x'.repeat(n === 1 ? 900_000 : 50_000) },
      });
    }
    const [, second, third] = await system.deadLetters.list({ limit: 3 });
    for (const { id } of [second, third]) await system.deadLetters.discard(id);
    await system.stop();
    await server.stop();
    assert(fs.existsSync(join(storeDir, 'jetstream/$G/streams/callboard_DEAD')), 'no dead letter was shelved');
    archive(storeDir, 'shelved');
  } finally {
    await server.stop();
  }
}

await making(async () => {
  installRelease();
  await makeEmbedded();
  await makeJetStream();
  await makeShelved();
});

// @module-tag isolated
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { System } from 'callboard';
import { connect } from 'nats';
import { expect, it } from 'vitest';
import { NO_OUTPUT, takeBackShelves } from '../../src/store/format-1-shelves.js';
import { line } from '../../src/store/lines.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { emptyJetStream, pathOf, unpack } from './stores.js';

const agents = pathOf('shelving-agents.js');
const callboard = (...args: string[]) =>
  promisify(execFile)(process.execPath, [pathOf('../../dist/cli/main.js'), ...args]);
/** Release 0.1.0 discarded the other two after it had shelved them. */
const KEPT = upTo(100).filter((n) => n !== 2 && n !== 3);

async function lettersOf(system: System<any>): Promise<{ id: string; n: number }[]> {
  const letters: { id: string; n: number }[] = [];
  for (;;) {
    const page = await system.deadLetters.list({ after: letters.at(-1)?.id });
    if (page.length === 0) return letters;
    letters.push(...page.map(({ id, event }) => ({ id, n: Number((event!.data as any).n) })));
  }
}

it('takes back the dead letters that 0.1.0 moved to a stream, after which that stream can go', {
  tags: 'slow',
}, async () => {
  const options = await emptyJetStream(unpack('0.1.0/shelved.tar.gz'));
  const first = await startSystem({ agents, ...options });
  const letters = await lettersOf(first);
  expect(letters.map(({ n }) => n)).toEqual(KEPT);
  await first.deadLetters.discard(letters[1]!.id);
  await first.stop();

  const client = await connect({ servers: options.nats as string });
  await (await client.jetstreamManager()).streams.delete('callboard_DEAD');
  await client.close();
  const second = await startSystem({ agents, ...options });
  expect(await lettersOf(second)).toEqual(letters.toSpliced(1, 1));
  await second.stop();
});

it('exports them from a cluster that has not been upgraded', { tags: 'slow' }, async () => {
  const { nats } = await emptyJetStream(unpack('0.1.0/shelved.tar.gz'));
  const [file, dataDir] = [join(scratchFolder(), 'backup'), join(scratchFolder(), 'data')];
  await callboard('export', file, '--nats', nats as string);
  await callboard('import', file, '--data-dir', dataDir);
  expect((await lettersOf(await startSystem({ agents, dataDir }))).map(({ n }) => n)).toEqual(KEPT);
});

it('takes back a block that had not yet left the outbox, and keeps the numbers of the outputs', async () => {
  const records = new Records(0, { number: 0, commits: [] }, NOTHING_FOLDED);
  const text = line('d', 'one', '1') + line('d', 'two', '2');
  const letter = { kind: 'letter', key: 'k', text: '{}' };
  records.table('meta').put('meta', '{}');
  records.table('shelves').put('two', JSON.stringify({ name: 'two', bytes: text.length, gone: [0] }));
  records.table('outbox').put('7', JSON.stringify([{ kind: 'shelf', name: 'two', text }, letter]));

  const commits = [];
  for await (const commit of takeBackShelves(records, () => Promise.reject(new Error('it is not in the stream'))))
    commits.push(Buffer.from(commit).toString());
  expect(commits).toEqual([
    line('d', 'two', '2') + line('e', 'two', null),
    line('o', '7', JSON.stringify([NO_OUTPUT, letter])),
  ]);
});

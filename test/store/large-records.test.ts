import { expect, it, onTestFinished } from 'vitest';
import { line } from '../../src/store/lines.js';
import { LmdbStore } from '../../src/store/lmdb.js';
import { databaseFile, openDatabase, plainFile } from '../../src/store/lmdb-files.js';
import { foldedRecordsOf } from '../../src/store/lmdb-records.js';
import { scratchFolder } from '../support/systems.js';

// lmdb reads a value of 16 MiB or more in another way, unless it fits a buffer that smaller reads grow to under 32 MiB.
const large = `é${'x'.repeat(32 * 2 ** 20)}é`;
const brief = (text: string | undefined) => (text === large ? 'the large value' : text?.slice(0, 40));

async function storeWith(text: string, fold: boolean) {
  const folder = scratchFolder();
  const database = openDatabase(databaseFile(folder), { sync: false });
  const store = new LmdbStore(database, folder);
  onTestFinished(() => database.close());
  const bytes = Buffer.from(text);
  await store.commit([{ partition: 0, number: 1, cursor: 0, bytes, fold: fold ? bytes : undefined }]);
  return { store, folded: foldedRecordsOf(plainFile(database)) };
}

it('reads a very large record by its key, in order and by a prefix, and then a small one', async () => {
  const { folded } = await storeWith(line('o', 'k1', large) + line('o', 'k2', 'small'), true);
  const records = [
    ['k1', 'the large value'],
    ['k2', 'small'],
  ];

  expect(['k1', 'k2'].map((key) => [key, brief(folded.get(0, 'o', key))])).toEqual(records);
  expect(Array.from(folded.scan(0, 'o', ''), ([key, value]) => [key, brief(value)])).toEqual(records);
  expect(Array.from(folded.scan(0, 'o', ''), ([key, value]) => [key, brief(value)])).toEqual(records);
});

it('reads a very large record whose key is stored under its hash', async () => {
  const key = 'k'.repeat(700);
  const { folded } = await storeWith(line('o', key, large), true);

  expect(brief(folded.get(0, 'o', key))).toBe('the large value');
  expect(Array.from(folded.scan(0, 'o', ''), ([, value]) => brief(value))).toEqual(['the large value']);
});

it('reads a very large commit from the log', async () => {
  const { store } = await storeWith(large, false);

  const { commits } = await store.load(0);
  expect(commits.map((bytes) => brief(Buffer.from(bytes).toString()))).toEqual(['the large value']);
});

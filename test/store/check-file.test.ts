import { copyFileSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { checkFile } from '../../src/store/check-file.js';
import { type Database, databaseFile, openDatabase } from '../../src/store/lmdb-files.js';
import { cli } from '../cli/child.js';
import { scratchFolder, startSystem, upTo } from '../support/systems.js';
import { fixture, seenBy } from '../system/support.js';

const start = (dataDir: string, sync = true) =>
  startSystem({ agents: fixture('agents.js'), dataDir, workers: 1, sync });
const keyOf = (n: number): Buffer => Buffer.from(`key ${n}`);
const statsOf = (database: Database) => database.getStats() as { lastPageNumber: number; pageSize: number };

function folderWith(bytes: Uint8Array): string {
  const folder = scratchFolder();
  writeFileSync(databaseFile(folder), bytes);
  return folder;
}

/** Runs a system that gives one actor these values, and returns its file. */
async function run(dataDir: string, values: unknown[], sync = true): Promise<Buffer> {
  const system = await start(dataDir, sync);
  for (const data of values) await system.send('list', 'a', { type: 'add', data });
  await system.stop();
  return readFileSync(databaseFile(dataDir));
}

describe('a damaged store.mdb', () => {
  let whole: Buffer;
  beforeAll(async () => {
    whole = await run(scratchFolder(), Array(20).fill('x'.repeat(10_000)));
  });

  it.each([
    ['has no bytes', () => whole.subarray(0, 0)],
    ['is cut short', () => whole.subarray(0, whole.length / 2)],
    ['is not an LMDB file', () => Buffer.alloc(whole.length, 'text')],
  ])(
    'that %s is refused by a system, inspect and export, and left as it is',
    { tags: 'slow' },
    async (problem, damage) => {
      const dataDir = folderWith(damage());
      const message = `the store ${databaseFile(dataDir)} ${problem}`;
      await expect(start(dataDir)).rejects.toMatchObject({
        code: 'STORE_FAILED',
        message: expect.stringContaining(message),
      });
      for (const command of [
        ['inspect', 'list', 'a'],
        ['export', join(scratchFolder(), 'backup')],
      ]) {
        const ended = await cli([...command, '--data-dir', dataDir]);
        expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
      }
      expect(readFileSync(databaseFile(dataDir)).equals(damage())).toBe(true);
    },
  );

  it.each([1, 167, 168, 4096, 8191, 8192])('is refused if only %i bytes are left', (length) => {
    expect(() => checkFile(databaseFile(folderWith(whole.subarray(0, length))))).toThrow('is cut short');
  });
});

describe('a file that ends before its last page', () => {
  /** Small values and large ones, in a tree of several levels. The last commit takes new pages and frees them. */
  async function shortButWhole() {
    const folder = scratchFolder();
    const database = openDatabase(databaseFile(folder));
    const values = upTo(600).map((n) => Buffer.alloc(n % 100 === 0 ? 20_000 : 300, n));
    for (const _ of upTo(3)) {
      database.transactionSync(() => {
        for (const [n, value] of values.entries()) database.putSync(keyOf(n), value);
      });
    }
    database.transactionSync(() => {
      database.putSync(keyOf(-1), Buffer.alloc(2 ** 20));
      database.removeSync(keyOf(-1));
    });
    const { lastPageNumber, pageSize } = statsOf(database);
    await database.close();
    expect(statSync(databaseFile(folder)).size).toBeLessThan(lastPageNumber * pageSize);
    return { file: databaseFile(folder), values, pageSize };
  }

  it('opens with every value while only free pages are missing, and is refused from the first page in use', {
    tags: 'slow',
  }, async () => {
    const { file, values, pageSize } = await shortButWhole();
    const outcomes: string[] = [];
    for (let size = statSync(file).size; size > 0; size -= pageSize) {
      const folder = scratchFolder();
      copyFileSync(file, databaseFile(folder));
      truncateSync(databaseFile(folder), size);
      let database: Database;
      try {
        database = openDatabase(databaseFile(folder), { readOnly: true });
      } catch (error) {
        expect(error).toMatchObject({ code: 'STORE_FAILED' });
        outcomes.push('refused');
        continue;
      }
      expect(values.every((value, n) => database.get(keyOf(n))?.equals(value))).toBe(true);
      outcomes.push('whole');
      await database.close();
    }
    expect(outcomes.join(' ')).toMatch(/^(whole )+(refused ?)+$/);
  });

  it('is refused if only the end of a large value is missing', async () => {
    const folder = scratchFolder();
    const database = openDatabase(databaseFile(folder));
    // These leave free pages early in the file, for the trees.
    for (const n of upTo(10)) database.putSync(keyOf(0), Buffer.of(n));
    database.putSync(keyOf(1), Buffer.alloc(2 ** 20, 1));
    await database.close();
    const bytes = readFileSync(databaseFile(folder));
    truncateSync(databaseFile(folder), bytes.lastIndexOf(Buffer.alloc(100, 1)));
    expect(() => checkFile(databaseFile(folder))).toThrow('is cut short');
  });
});

describe('a new store', () => {
  it('leaves no draft behind, and pays no heed to one that a crash left', async () => {
    const dataDir = scratchFolder();
    writeFileSync(`${databaseFile(dataDir)}.draft`, '');
    await openDatabase(databaseFile(dataDir)).close();
    expect(readdirSync(dataDir).sort()).toEqual(['store.mdb', 'store.mdb-lock', 'store.mdb.draft']);
    expect(await seenBy(await start(dataDir), 'list', 'a')).toEqual([]);
  });

  it('has readers enough for 128 shards with two each', async () => {
    const database = openDatabase(databaseFile(scratchFolder()), { sync: false });
    const readers = [];
    for (const n of upTo(256)) {
      await database.put(keyOf(0), Buffer.from(String(n)));
      readers.push(database.useReadTransaction());
    }
    expect(readers.map((transaction) => Number(database.get(keyOf(0), { transaction })))).toEqual(upTo(256));
    for (const reader of readers) reader.done();
    await database.close();
  });
});

describe.skipIf(process.platform !== 'linux')('a `sync: false` store whose last commits were not flushed', () => {
  const [PAGE_BYTES_AT, BOOT_AT, META_BYTES] = [48, 160, 168];
  let flushed: Buffer;
  let later: Buffer;
  beforeAll(async () => {
    const dataDir = scratchFolder();
    flushed = await run(dataDir, ['flushed'], false);
    later = await run(dataDir, Array(3).fill('lost'.repeat(10_000)), false);
  });

  /** The header names the later commits, and the earlier one as flushed. `pages` is what the rest of the file holds. */
  function unflushed(pages: Buffer, { rebooted }: { rebooted: boolean }): string {
    const bytes = Buffer.from(pages);
    const pageBytes = bytes.readUInt32LE(PAGE_BYTES_AT);
    for (const at of [0, pageBytes]) later.copy(bytes, at, at, at + META_BYTES);
    flushed.copy(bytes, pageBytes / 2, pageBytes / 2, pageBytes);
    if (rebooted) for (const at of [0, pageBytes / 2, pageBytes]) bytes[at + BOOT_AT]! ^= 1;
    return folderWith(bytes);
  }

  it.each([true, false])('shows its last flushed commit after a power cut, to a system with sync: %s', async (sync) => {
    const dataDir = unflushed(flushed, { rebooted: true });
    await run(dataDir, ['next'], sync);
    expect(await seenBy(await start(dataDir), 'list', 'a')).toEqual(['flushed', 'next']);
  });

  it('shows it to a command that only reads', async () => {
    const inspected = await cli([
      'inspect',
      'list',
      'a',
      '--json',
      '--data-dir',
      unflushed(flushed, { rebooted: true }),
    ]);
    expect(inspected.json().context.seen).toEqual(['flushed']);
  });

  it('flushes each commit once it has gone back, if `sync` is on', async () => {
    const dataDir = unflushed(flushed, { rebooted: true });
    const database = openDatabase(databaseFile(dataDir));
    // This is how the library tells that the file is not open with that flag.
    expect(() => openDatabase(databaseFile(dataDir), { sync: false })).toThrow('Can not enable overlappingSync');
    await database.close();
  });

  it('keeps every commit if only the process died', async () => {
    expect(await seenBy(await start(unflushed(later, { rebooted: false })), 'list', 'a')).toHaveLength(4);
  });
});

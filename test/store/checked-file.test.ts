import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { CheckedFile } from '../../src/store/checked-file.js';
import { openFile, writeTo } from '../../src/store/lmdb-files.js';
import { scratchFolder, upTo } from '../support/systems.js';

const keyOf = (n: number) => Buffer.from(`key-${String(n).padStart(4, '0')}`);
const textOf = (n: number) => Buffer.from(`value-${n}`);
/** The odd numbers are absent. Enough for several pages. */
const present = upTo(300).map((n) => 2 * n);

async function written(): Promise<Buffer> {
  const path = join(scratchFolder(), 'sound.mdb');
  const database = openFile(path, { sync: false });
  const file = new CheckedFile(database, path);
  await writeTo(database, path, () => {
    file.putEnds();
    for (const n of present) file.put(keyOf(n), textOf(n));
  });
  await database.close();
  return readFileSync(path);
}

it('gives the right answer or none, whichever bit of a key or a value has changed', async () => {
  const sound = await written();
  const folder = scratchFolder();
  let runs = 0;
  const property = fc.asyncProperty(
    fc.constantFrom(...present),
    fc.nat(7),
    fc.boolean(),
    fc.nat(6),
    async (n, bit, inKey, at) => {
      const path = join(folder, `${runs++}.mdb`);
      const bytes = Buffer.from(sound);
      const text = inKey ? keyOf(n) : textOf(n);
      const from = inKey ? 0 : sound.lastIndexOf(Buffer.concat([keyOf(n), Buffer.of(0)]));
      // A key may also be in a branch page.
      for (let found = sound.indexOf(text, from); found >= 0; found = inKey ? sound.indexOf(text, found + 1) : -1)
        bytes[found + at]! ^= 1 << bit;
      writeFileSync(path, bytes);
      const database = openFile(path, { readOnly: true });
      const file = new CheckedFile(database, path);
      const agrees = (read: () => unknown, right: unknown) => {
        let answer: unknown;
        try {
          answer = read();
        } catch (error) {
          return expect(String(error)).toContain('is corrupt');
        }
        expect(answer).toEqual(right);
      };
      for (const other of upTo(41)
        .map((step) => n + step - 21)
        .filter((other) => other > 0)) {
        agrees(() => file.get(keyOf(other))?.toString(), present.includes(other) ? `${textOf(other)}` : undefined);
        const [first, end] = [keyOf(other), keyOf(other + 6)];
        const between = present.filter((each) => each >= other && each < other + 6).map((each) => `${textOf(each)}`);
        agrees(() => Array.from(file.range(first, end, false), ({ value }) => `${value}`), between);
      }
      expect([file.corrupt, existsSync(path)]).toEqual([true, false]);
      await database.close();
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 150 });
});

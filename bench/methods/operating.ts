import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inLanes } from '../processes/send-all.js';
import type { Orders } from './orders.js';
import { type Figures, medianMs, timed } from './timing.js';

const NOTE = { type: 'note' };

export async function* operating(orders: Orders, dataDir: string): Figures {
  const { system } = orders;
  yield* broadcasts(orders);

  // A purge looks for its actor's dead letters, so they are there meanwhile.
  const tickets = orders.sizes.actors / 100;
  await inLanes(0, 2 * tickets, (nth) => system.send('ticket', `${nth >> 1}`, nth % 2 ? { type: 'announce' } : NOTE));
  await system.idle();
  yield* erasing(orders, dataDir);
  yield* deadLetters(orders, tickets);
}

async function* broadcasts(orders: Orders): Figures {
  const { system, stateOf } = orders;
  async function broadcast(state: string): Promise<number> {
    const numbers = orders.where((number) => stateOf(number) === state);
    for (const number of numbers) orders.notes[number]!++;
    const { processed } = await system.stats();
    return timed(
      () => system.broadcast('order', NOTE, { state }).then(system.idle),
      async () => {
        assert.equal((await system.stats()).processed - processed, numbers.length);
        await orders.checkStored(numbers.slice(-orders.rare));
      },
    );
  }
  yield medianMs('`broadcast`: a rare state', () => broadcast('disputed'));
  yield { name: '`broadcast`: a common state, once', ms: await broadcast('open') };
}

async function* erasing(orders: Orders, dataDir: string): Figures {
  const { system } = orders;
  const keys = orders.where(orders.isVip).map(orders.keyOf);
  const purge = (key: string) =>
    timed(
      () => system.purge('order', key),
      async () => assert.equal(await system.inspect('order', key), undefined),
    );
  assert(isInFiles(dataDir, keys[0]!), 'the key cannot be found in the files, even before its purge');
  yield medianMs('`purge`', () => purge(keys[orders.purged++]!), keys.length);
  const erased = () => assert(!isInFiles(dataDir, keys[0]!), 'a purged key is still in the files');
  yield { name: '`compact`, once', ms: await timed(system.compact, erased) };
}

function isInFiles(folder: string, text: string): boolean {
  return readdirSync(folder, { withFileTypes: true }).some((entry) => {
    const path = join(folder, entry.name);
    // Closing an LMDB lock file would give up this process's locks on it.
    if (entry.isFile()) return !path.endsWith('-lock') && readFileSync(path).includes(text);
    return entry.isDirectory() && isInFiles(path, text);
  });
}

async function* deadLetters({ system, sizes: { page } }: Orders, tickets: number): Figures {
  const letters = system.deadLetters;
  const last = { agent: 'ticket', key: `${tickets - 1}` };
  yield medianMs('`deadLetters.list`: a page', () =>
    timed(
      () => letters.list({ limit: page }),
      ({ length }) => assert.equal(length, Math.min(page, 2 * tickets)),
    ),
  );
  yield medianMs("`deadLetters.list`: one actor's", () =>
    timed(
      () => letters.list(last),
      (list) =>
        assert.deepEqual(
          list.map(({ key }) => key),
          [last.key, last.key],
        ),
    ),
  );
  yield medianMs('`deadLetters.count`', () =>
    timed(
      () => letters.count(),
      ({ total, groups }) => assert.deepEqual([total, groups.length], [2 * tickets, 2]),
    ),
  );

  await inLanes(0, tickets, (nth) => system.start('ticket', `${nth}`));
  const leaving = (total: number) => async (result: unknown) => {
    assert.deepEqual([result, (await letters.count()).total], [{ count: tickets, left: 0 }, total]);
    assert.equal((await system.inspect(last.agent, last.key))?.context.notes, 1);
  };
  const replay = () => letters.replayAll({ type: 'note' });
  yield { name: '`deadLetters.replayAll`: half, once', ms: await timed(replay, leaving(tickets)) };
  yield { name: '`deadLetters.discardAll`: half, once', ms: await timed(() => letters.discardAll(), leaving(0)) };
}

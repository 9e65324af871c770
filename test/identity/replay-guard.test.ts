import { expect, it } from 'vitest';
import { MAX_LIVE_SIGNATURES, SignedMail } from '../../src/partition/signed-mail.js';
import { Records } from '../../src/store/records.js';
import { NOTHING_FOLDED } from '../../src/store/store.js';

const [A, B] = ['spiffe://example.org/a', 'spiffe://example.org/b'];
const actor: any = { id: 'vault/a', key: 'a', agent: { name: 'vault', definition: { signedBy: [A, B] } } };

/** A partition whose duplicate marks are all flushed, and whose signatures are all genuine. */
function partition(commits: Uint8Array[] = []) {
  const records = new Records(0, { number: commits.length, commits }, NOTHING_FOLDED);
  const refused: string[] = [];
  const guard = new SignedMail({
    records,
    env: { signatures: { verify: (event: any) => event.svidsignature } },
    duplicates: { add: () => true },
    deadLetters: { add: ({ code }: any) => refused.push(code) },
  } as any);
  const admits = (id: number, signer: string, expiresAt: number, arrivedAt: number) => {
    const event: any = { id: String(id), source: '/', svidsignature: { id: signer, expiresAt } };
    return typeof guard.admit(actor, event, { arrivedAt, raw: () => undefined } as any) === 'object';
  };
  return { records, refused, admits, size: () => [...records.table('signatures').ordered()].length };
}

it('drops a replay that the duplicate marks have forgotten, also after a restart', () => {
  const first = partition();
  expect([first.admits(1, A, 9e6, 1000), first.admits(1, A, 9e6, 8e6)]).toEqual([true, false]);
  const second = partition([first.records.takeCommit().bytes]);
  expect([second.admits(1, A, 9e6, 8e6), second.admits(2, A, 9e6, 8e6)]).toEqual([false, true]);
});

it('forgets expired signatures, and refuses them even if the clock is set back', () => {
  const { admits, size, refused } = partition();
  for (let id = 0; id < 100; id++) admits(id, A, 300_000, 1000);
  admits(100, A, 900_000, 600_000);
  expect(size()).toBeLessThan(5);
  expect(admits(0, A, 300_000, 1000)).toBe(false);
  expect(refused).toEqual(['IDENTITY_EXPIRED']);
});

it("stays bounded under a flood, lets no replay through, and refuses no other signer's event", { tags: 'slow' }, () => {
  const { admits, size, refused } = partition();
  for (let id = 0; id <= MAX_LIVE_SIGNATURES; id++) admits(id, A, 300_000 + id, 1000);
  expect(refused).toEqual([]);
  expect(size()).toBeLessThan(MAX_LIVE_SIGNATURES);
  expect([admits(0, A, 300_000, 1000), admits(-1, A, 400_000, 1000), admits(0, B, 300_000, 1000)]).toEqual([
    false,
    true,
    true,
  ]);
});

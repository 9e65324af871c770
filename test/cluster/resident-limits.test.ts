import { connectSystem } from 'callboard';
import { beforeEach, describe, expect, it } from 'vitest';
import { Parts } from '../../src/partition/parts.js';
import { Records } from '../../src/store/records.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
beforeEach(() => rig.reset());

const MIB = 2 ** 20;
const stateOf = async (stream: string) => (await (await rig.streams()).info(stream)).state;

describe('what a cluster keeps in memory', () => {
  it('moves the oldest dead letters to a stream, where they are listed, replayed once and discarded', async () => {
    const first = await rig.node({ partitions: 1 });
    // The first is larger, as a dead letter, than one NATS message.
    const padOf = (n: number) => 'x'.repeat(n === 1 ? 900_000 : 50_000);
    await Promise.all(
      upTo(150).map((n) => first.send('list', 'a', { type: 'checked', data: { n: `${n}`, pad: padOf(n) } })),
    );
    await eventually(async () => expect((await stateOf('callboard_DEAD')).bytes).toBeGreaterThan(2 * MIB));
    await first.stop();

    const second = await rig.node({ partitions: 1, agents: fixture('lenient.js') });
    const client = await connectSystem<any>({ nats: rig.server.url, logger: false });
    const letters = [];
    for (let page = await client.deadLetters.list({ limit: 37 }); page.length > 0; ) {
      letters.push(...page);
      page = await client.deadLetters.list({ limit: 37, after: page.at(-1)!.id });
    }
    expect(letters.map(({ event }) => Number((event!.data as any).n))).toEqual(upTo(150));
    const ids = letters.map(({ id }) => id);

    const replays = await Promise.allSettled([0, 1, 1, 9, 149].map((at) => client.deadLetters.replay(ids[at]!)));
    expect(replays.map(({ status }) => status === 'fulfilled')).toEqual([true, true, false, true, true]);
    expect(await seenBy(second, 'a')).toEqual(['1', '2', '10', '150']);
    expect((await client.deadLetters.list({ limit: 2 })).map(({ id }) => id)).toEqual(ids.slice(2, 4));

    await Promise.all((await client.deadLetters.list()).map(({ id }) => client.deadLetters.discard(id)));
    await expect(client.deadLetters.discard(ids[3]!)).rejects.toMatchObject({ code: 'NOT_FOUND' });
    await client.idle();
    expect([await client.deadLetters.list(), (await stateOf('callboard_DEAD')).messages]).toEqual([[], 0]);
    await client.stop();
  });

  it('keeps the newest audit records that fit in 16 MiB', () => {
    const records = new Records(0, { number: 0, commits: [] }, undefined);
    const settings = { name: 'test', resident: true, auditRetentionMs: 1e9 };
    const { audit } = new Parts(records, {
      settings,
      agents: new Map(),
      time: 1e12,
      stamp: 0,
      newId: () => 'id',
    } as any);
    for (const n of upTo(80)) {
      const note = { kind: 'note', outcome: `${n}`, agent: 'a', key: 'k', input: 'x'.repeat(MIB / 4) } as const;
      audit.add(note, { hops: 0 });
      audit.trim();
      records.takeCommit();
    }
    const kept = [...records.table('audit').ordered()].map(([, text]) => Number(JSON.parse(text).outcome));
    expect(kept).toEqual(upTo(80).slice(-kept.length));
    expect(kept.length / 4).toBeGreaterThan(15);
    expect(kept.length / 4).toBeLessThan(18);
  });
});

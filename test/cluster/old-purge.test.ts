import type { StreamInfo } from '@nats-io/jetstream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openStreams } from '../../src/cli/reach-cluster.js';
import { purgeStep } from '../../src/nats/old-purge.js';
import { upTo } from '../support/systems.js';
import { useServer } from './support.js';

/** How many messages one step takes from a stream, on the way to all but the last. */
function stepFor(messages: number, subjects: number, { bytes = 0, keeps = 1 } = {}): number {
  const state = { first_seq: 1, last_seq: messages, messages, num_subjects: subjects, bytes };
  return purgeStep({ state, config: { max_bytes: 1000 } } as StreamInfo, messages + 1 - keeps) - 1;
}

describe('a purge on a server before 2.9.16', () => {
  it.each([
    ['evenly', 300_000, 30_000],
    // 20,000 subjects have one message, and 10,000 have six.
    ['unevenly', 80_000, 30_000],
  ])('takes small steps when many messages are spread %s over many subjects', (_, messages, subjects) => {
    expect(stepFor(messages, subjects)).toBeLessThanOrEqual(50);
  });

  it('takes one step when the server has little to search, when all goes, or when the stream is half full', () => {
    expect(stepFor(30_000, 30_000)).toBe(29_999);
    expect(stepFor(30_010, 30_000)).toBe(30_009);
    expect(stepFor(300_000, 1)).toBe(299_999);
    expect(stepFor(300_000, 30_000, { keeps: 0 })).toBe(300_000);
    expect(stepFor(300_000, 30_000, { bytes: 501 })).toBe(299_999);
  });

  const rig = useServer();

  it('gets there in steps on such a server, and at once on any other', async () => {
    const manager = await rig.streams();
    await manager.add({ name: 'UNEVEN', subjects: ['uneven.*'] });
    for (const subjects of [2000, 500, 500, 500]) for (const n of upTo(subjects)) rig.client.publish(`uneven.${n}`);
    await rig.client.jetstream().publish('uneven.last');
    const requests = rig.client.subscribe('$JS.API.STREAM.PURGE.UNEVEN');
    await rig.client.flush();
    const { cluster, close } = await openStreams({ nats: rig.server.url });
    onTestFinished(close);
    while ((await cluster.streams.span('UNEVEN')).first < 3501) await cluster.streams.purge('UNEVEN', 3501);
    expect((await manager.info('UNEVEN')).state).toMatchObject({ first_seq: 3501, messages: 1 });
    expect(requests.getReceived() > 1).toBe(cluster.streams.predates('2.9.16'));
  });
});

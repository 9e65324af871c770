// @module-tag slow
import { partitionSubject } from 'callboard';
import { afterEach, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

const INPUT = 'callboard_INPUT';

it('gives a node only its share of the input from 2.10 on, and all of it before, and trims it either way', async () => {
  const options = { agents: fixture('lists.js') };
  const [busy, other] = await Promise.all([rig.node(options), rig.node(options)]);
  await untilShared([
    [busy, 2],
    [other, 2],
  ]);
  const share = await partitionsOf(busy);
  const key = upTo(50)
    .map(String)
    .find((one) => share.includes(partitionOf(one, 4)))!;
  for (const data of upTo(300))
    await rig.produce(partitionSubject('lists.x', key, { partitions: 4 }), { type: 'add', subject: key, data });
  expect(await seenBy(other, key)).toEqual(upTo(300));
  const { consumers, streams } = await rig.client.jetstreamManager();
  await eventually(async () => expect((await streams.info(INPUT)).state.messages).toBe(0));

  const read = (await consumers.list(INPUT).next()).map(({ delivered }) => delivered.consumer_seq);
  const filters = rig.filters();
  expect(read.filter((count) => count >= 300)).toHaveLength(filters ? 1 : 2);
  expect(read.filter((count) => count >= 50)).toHaveLength(filters ? 1 : 2);
});

it('stops, and says so, at a hole in its own input', async () => {
  await (await rig.node()).stop();
  for (const data of upTo(3)) await rig.produce('lists.x', { type: 'add', data });
  const streams = await rig.streams();
  await streams.deleteMessage(INPUT, (await streams.info(INPUT)).state.last_seq - 1);
  const problems = await rig.node().then(
    async (node) => {
      await eventually(async () => expect((await node.readiness()).ready).toBe(false));
      await node.stop({ timeoutMs: 0 });
      return JSON.stringify(node.logs);
    },
    (error) => error.message,
  );
  expect(problems).toContain('were removed from the stream callboard_INPUT before they were read');
});

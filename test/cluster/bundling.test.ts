import { afterEach, expect, it } from 'vitest';
import { upTo } from '../support/systems.js';
import { seenBy, untilShared, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

it('bundles the events of all partitions together for one node, and by partition for two', async () => {
  const subjects = new Set<string>();
  const first = await rig.node();
  const spy = rig.client.subscribe(await rig.internal('mail.*'), {
    callback: (_, { subject }) => void subjects.add(subject.split('.').at(-1)!),
  });
  async function subjectsFor(data: number) {
    await rig.client.flush();
    subjects.clear();
    await Promise.all(upTo(40).map((n) => first.send('list', `key ${n}`, { type: 'add', data })));
    await rig.client.flush();
    return [...subjects].sort();
  }
  expect(await subjectsFor(1)).toEqual(['all']);
  await untilShared([
    [await rig.node(), 2],
    [first, 2],
  ]);
  expect(await subjectsFor(2)).toEqual(['0', '1', '2', '3']);
  expect(await seenBy(first, 'key 7')).toEqual([1, 2]);
  spy.unsubscribe();
});

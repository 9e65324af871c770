import { connect as connectTcp } from 'node:net';
import { afterEach, describe, expect, it } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { settingOf, transformsOf } from '../../src/cluster/transforms.js';
import { eventually } from '../support/systems.js';
import { fixture, partitionsOf, seenBy, untilShared, useServer } from './support.js';

const INPUT = 'callboard_INPUT';
const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

describe('the transforms of a release', () => {
  const agent = (subscribe: string[], key: any = { subjectToken: 2 }) => ({ name: 'a', version: 1, subscribe, key });
  const of = (...agents: any[]) => transformsOf(agents, 'callboard').map(({ pattern }) => pattern);

  it.each([
    [['doors.*'], ['doors.*']],
    [['doors.>'], ['doors.*.>', 'doors.*']],
    [['doors.*.>'], ['doors.*.>']],
    [['doors.front.open'], ['doors.*.open']],
    [['doors'], []],
    [['doors.*.open', 'doors.*.shut', 'lifts.*.call'], ['*.*.*']],
    [
      ['doors.*.a.b', 'lifts.*.a.b'],
      ['doors.*.a.b', 'lifts.*.a.b'],
    ],
    [['doors.*.$1'], []],
  ])('for %j are %j', (subscribe, expected) => expect(of(agent(subscribe))).toEqual(expected));

  it('leave out the subjects that another kind of key has too', () => {
    expect(of(agent(['a.*.x', 'a.*.y', 'b.*']), agent(['a.*.z', 'b.one'], 'default'))).toEqual(['a.*.x', 'a.*.y']);
    expect(of(agent(['a.*.*']), agent(['a.*.*'], { subjectToken: 3 }))).toEqual([]);
  });

  it("name the key's token by its place among the wildcards", () => {
    expect(settingOf({ pattern: 'a.*.b.*.>', key: { subjectToken: 4 } }, 'x', 8).dest).toBe(
      'x.key.{{partition(8,2)}}.a.{{wildcard(1)}}.b.{{wildcard(2)}}.>',
    );
  });
});

describe('two nodes whose key is a token of the subject', () => {
  const rig = useServer();
  afterEach(() => rig.reset());
  const transforms = rig.filters;
  const source = async () => (await (await rig.streams()).info(INPUT)).config.subject_transform?.src;
  const publish = (subject: string, data: number) => rig.client.jetstream().publish(subject, Buffer.from(`${data}`));
  async function start() {
    const [a, b] = [await rig.node({ agents: fixture('gauges.js') }), await rig.node({ agents: fixture('gauges.js') })];
    await untilShared([
      [a, 2],
      [b, 2],
    ]);
    return [a, b] as const;
  }

  it('each read only their share, from 2.10 on', { tags: 'slow' }, async () => {
    const [a, b] = await start();
    const share = await partitionsOf(a);
    const keys = upTo(40).map((index) => `tür-${index}`);
    const [ofA, ofB] = [true, false].map((own) => keys.filter((key) => share.includes(partitionOf(key, 4)) === own));
    for (const data of upTo(20)) await Promise.all(keys.map((key) => publish(`gauges.${key}.kwh`, data)));
    for (const key of keys) expect(await seenBy(b, key, 'gauge')).toEqual(upTo(20));
    const { consumers, streams } = await rig.client.jetstreamManager();
    await eventually(async () => expect((await streams.info(INPUT)).state.messages).toBe(0));
    const read = (await consumers.list(INPUT).next()).map(({ delivered }) => delivered.consumer_seq);
    const shares = transforms() ? [20 * ofA!.length, 20 * ofB!.length] : [800, 800];
    expect(read.toSorted()).toEqual(shares.toSorted());
  });

  it('move the transform to the subjects that are used, and keep the order across the move', {
    tags: 'slow',
  }, async () => {
    const [a] = await start();
    const keys = upTo(100).map(String);
    for (const data of upTo(120)) await Promise.all(keys.map((key) => publish(`gauges.${key}`, data)));
    await eventually(async () => expect(await source()).toBe(transforms() ? 'gauges.*' : undefined));
    await Promise.all(keys.map((key) => publish(`gauges.${key}`, 120)));
    for (const key of keys) expect(await seenBy(a, key, 'gauge')).toEqual(upTo(121));
  });

  it('give unread events to a new agent that has another key, and then drop the transform', {
    tags: 'slow',
  }, async () => {
    await Promise.all((await start()).map((node) => node.stop()));
    for (const data of upTo(40)) await publish(`gauges.${data}.kwh`, data);
    const agents = fixture('gauges-and-total.js');
    const [a] = await Promise.all([rig.node({ agents }), rig.node({ agents })]);
    expect(await source()).toBeUndefined();
    await publish('gauges.7.kwh', 40);
    expect(await seenBy(a, 'all', 'total')).toEqual(upTo(41));
    expect(await seenBy(a, '7', 'gauge')).toEqual([7, 40]);
  });

  it('keep a dead letter for each key that is not UTF-8', { tags: 'slow' }, async () => {
    const [a] = await start();
    const socket = connectTcp({ host: '127.0.0.1', port: Number(new URL(rig.server.url).port) }).resume();
    const lines = upTo(12).map((index) => `PUB gauges.t\xfcr${index}.kwh 1\r\n1\r\n`);
    socket.write(`CONNECT {"verbose":false}\r\n${lines.join('')}`, 'latin1');
    await eventually(async () => expect(await a.deadLetters.list()).toHaveLength(12));
    socket.destroy();
    expect((await a.deadLetters.list())[0]).toMatchObject({
      code: 'INVALID_KEY',
      reason: expect.stringContaining('no valid UTF-8 in token 2'),
    });
  });
});

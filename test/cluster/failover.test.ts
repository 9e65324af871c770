// @module-tag slow
import { connectSystem } from 'callboard';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { startProgram } from '../support/programs.js';
import { eventually, upTo } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
afterEach(rig.reset);

const jetstream = { leaseMs: 1000 };
const doors = { agents: fixture('doors.js'), jetstream };
const allow = () => ({ effect: 'allow' }) as const;

const startNode = (options: object) =>
  startProgram([process.execPath, fixture('node.js'), JSON.stringify({ nats: rig.server.url, ...options })]);
const untilPrinted = (program: { lines: string[] }, line: string) =>
  eventually(() => expect(program.lines).toContain(line));

describe('a node that fails', () => {
  it('leaves the door locked when it dies between an unlock and a lock', async () => {
    const dying = startNode({ ...doors, hang: 'tool' });
    await untilPrinted(dying, 'ready');
    await rig.produce('doors.x', { type: 'unlock', subject: 'lobby' });
    await untilPrinted(dying, 'unlock lobby');
    await rig.produce('doors.x', { type: 'lock', subject: 'lobby' });
    dying.child.kill('SIGKILL');
    const opened: string[] = [];
    const heir = await rig.node({ ...doors, policy: allow, services: { unlock: (door: string) => opened.push(door) } });
    await heir.idle();
    expect(await heir.inspect('door', 'lobby')).toMatchObject({
      value: 'locked',
      context: { seen: ['OUTCOME_UNKNOWN'] },
    });
    expect(opened).toEqual([]);
  });

  it('commits nothing and starts no tool when it wakes after another took over', async () => {
    const frozen = startNode({ ...doors, hang: 'policy' });
    await untilPrinted(frozen, 'ready');
    await rig.produce('doors.x', { type: 'unlock', subject: 'lobby' });
    await untilPrinted(frozen, 'asked');
    const opened: string[] = [];
    const heir = await rig.node({ ...doors, policy: allow, services: { unlock: (door: string) => opened.push(door) } });
    await heir.idle();
    expect(opened).toEqual(['lobby']);
    await heir.send('door', 'lobby', { type: 'lock' });
    frozen.child.kill('SIGCONT');
    await eventually(async () =>
      expect((await heir.nodes()).map(({ shards }) => shards[0]!.partitions.length)).toEqual([2, 2]),
    );
    expect(await heir.inspect('door', 'lobby')).toMatchObject({ value: 'locked', context: { seen: ['opened'] } });
    frozen.child.kill('SIGKILL');
    const { lines, stderr } = await frozen.ended;
    expect(lines).not.toContain('unlock lobby');
    expect(stderr).toContain('another node has taken a partition');
  });

  it('is not killed for ever by one event', { timeout: 240_000 }, async () => {
    const options = { agents: fixture('deadly.js'), jetstream: { leaseMs: 500 } };
    let node = startNode(options);
    await untilPrinted(node, 'ready');
    await rig.produce('deadly.x', { type: 'die', subject: 'x' });
    await rig.produce('lists.x', { type: 'add', subject: 'x', data: 1 });
    const client = await connectSystem({ nats: rig.server.url, logger: false });
    // Several processes start, one after another.
    const letters = vi.waitFor(async () => {
      const found = await client.deadLetters.list();
      expect(found).toHaveLength(1);
      return found;
    }, 200_000);
    let deaths = 0;
    for (; !Array.isArray(await Promise.race([node.ended, letters])); deaths++) node = startNode(options);
    expect((await letters)[0]).toMatchObject({ agent: 'deadly', reason: expect.stringContaining('process died') });
    expect(deaths).toBeLessThan(8);
    expect(await seenBy(client, 'x')).toEqual([1]);
    node.child.kill('SIGKILL');
    await client.stop();
  });

  it('goes on after the server restarts in mid-stream, and is not ready meanwhile', async () => {
    const node = await rig.node({ jetstream });
    const sending = (async () => {
      for (const data of upTo(200)) await node.send('list', 'a', { type: 'add', data });
    })();
    await eventually(async () => expect((await seenBy(node, 'a')).length).toBeGreaterThan(10));
    process.kill(rig.server.pid, 'SIGKILL');
    await eventually(async () => expect((await node.readiness()).problems).toContain('the connection to NATS is down'));
    await rig.server.restart();
    await sending;
    expect(await seenBy(node, 'a')).toEqual(upTo(200));
    await eventually(async () => expect((await node.readiness()).ready).toBe(true));
  });
});

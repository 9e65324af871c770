import { beforeEach, describe, expect, it } from 'vitest';
import { cli, scratchFolder } from '../cli/child.js';
import { line } from '../cli/lines.js';
import { upTo } from '../support/systems.js';
import { fixture, seenBy, useServer } from './support.js';

const rig = useServer();
const folder = scratchFolder();
beforeEach(() => rig.reset());

const onCluster = (...args: string[]) => cli([...args, '--nats', rig.server.url, '--json']);
const lastOf = async (stream: string) => (await (await rig.streams()).info(stream)).state.last_seq;

describe('the command line on a cluster', () => {
  it('operates it through a node, and leaves no change behind when there is none', { tags: 'slow' }, async () => {
    const opened: string[] = [];
    const node = await rig.node({
      name: 'site',
      agents: fixture('doors.js'),
      policy: () => ({ effect: 'require_approval' }) as const,
      services: { unlock: (door: string) => void opened.push(door) },
    });
    const site = (...args: string[]) => onCluster(...args, '--name', 'site');
    for (const key of ['lobby', 'vault']) await node.send('door', key, { type: 'unlock' });
    await node.idle();
    const [lobby, vault] = (await site('approvals')).json().sort((a: any, b: any) => (a.key < b.key ? -1 : 1));
    expect(await site('approvals', 'approve', lobby.id)).toMatchObject({ code: 0 });
    await node.idle();
    expect(opened).toEqual(['lobby']);
    expect((await site('inspect', 'door', 'lobby')).json()).toMatchObject({ value: 'open' });
    expect((await site('check', fixture('doors.js'))).json()).toMatchObject({ ok: true, actors: 2, store: 'site_*' });

    await node.stop();
    const before = [await lastOf('site_INPUT'), await lastOf('site_LOG_0')];
    const [refused, checked, misnamed] = await Promise.all([
      site('approvals', 'approve', vault.id),
      site('check', fixture('agents.js')),
      onCluster('inspect'),
    ]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('no node of the system "site"') });
    expect(checked.json()).toMatchObject({ ok: false, problems: [{ agent: 'door', count: 2 }] });
    expect(misnamed.stderr).toContain('no system named "callboard"');
    expect([await lastOf('site_INPUT'), await lastOf('site_LOG_0')]).toEqual(before);
  });

  it('prefers a folder that was typed to a server that a variable names', async () => {
    const env = { CALLBOARD_NATS: rig.server.url };
    expect((await cli(['inspect', '--data-dir', folder], { env })).stderr).toContain('there is no store in');
  });

  it('publishes with acknowledgements, and says when no stream keeps the events', { tags: 'slow' }, async () => {
    const publish = (subject: string, input: string) =>
      cli(['publish', subject, '-', '--nats', rig.server.url, '--json'], { input });
    const events = upTo(500).map((data) => line('add', 'a', 0, { data }));
    const node = await rig.node();
    await (await rig.streams()).add({ name: 'SMALL', subjects: ['small'], max_msgs: 2, discard: 'new' as any });
    const huge = line('add', 'a', 0, { data: 'x'.repeat(2 ** 20 - 130) });
    const [stored, unheard, full] = await Promise.all([
      publish('lists.a', huge + events.join('')),
      publish('elsewhere', events[0]!),
      publish('small', events.join('')),
    ]);
    expect(stored.json()).toEqual({ published: 500, refused: 1 });
    expect(stored.stderr).toContain('max_payload');
    expect(stored.stderr).not.toContain('captures');
    expect(await seenBy(node, 'a')).toEqual(upTo(500));
    expect(unheard).toMatchObject({ code: 1, stderr: expect.stringContaining('no subscriber for "elsewhere"') });
    expect(full).toMatchObject({ code: 1, stderr: expect.stringContaining('maximum messages exceeded') });
  });
});

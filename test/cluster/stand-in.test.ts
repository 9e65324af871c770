import { expect, it } from 'vitest';
import { cli } from '../cli/child.js';
import { scratchFolder, startSystem } from '../support/systems.js';
import { fixture, useServer } from './support.js';

const rig = useServer();
const agents = fixture('shop.js');

it.each(['--nats', '--data-dir'])(
  'adds no release for a command with --agents and %s',
  { tags: 'slow' },
  async (flag) => {
    const place = flag === '--nats' ? rig.server.url : scratchFolder();
    const run = (release: string) =>
      flag === '--nats' ? rig.node({ agents, release }) : startSystem({ agents, release, dataDir: place, workers: 1 });
    for (const release of ['v1', 'v2']) await (await run(release)).stop();
    const sent = await cli(['send', 'account', 'k', '{"type": "add", "data": 1}', flag, place, '--agents', agents]);
    expect(sent).toMatchObject({ code: 0 });
    const system = await run('v2');
    const { releases } = await system.releases.list();
    expect(releases.map(({ label }: any) => label).sort()).toEqual(['v1', 'v2']);
    expect(releases.filter(({ rolledBack }: any) => rolledBack)).toEqual([]);
    await system.stop();
  },
);

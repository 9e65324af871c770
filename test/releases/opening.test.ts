// @module-tag isolated
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, it } from 'vitest';
import { scratchFolder } from '../support/systems.js';
import { expectLiftResumed, promises } from './promises.js';
import {
  type Copy,
  clusterOf,
  copyEmbedded,
  copyJetStream,
  emptyJetStream,
  type Opened,
  open,
  pathOf,
} from './stores.js';

async function importBackup(release: string, options: Copy['options'], ...flags: string[]): Promise<Copy> {
  const target = options.nats ? ['--nats', options.nats as string] : ['--data-dir', options.dataDir!];
  const command = [pathOf('../../dist/cli/main.js'), 'import', pathOf(`${release}/jetstream.backup`), ...target];
  await promisify(execFile)(process.execPath, [...command, ...flags]);
  return { options, ...clusterOf(release) };
}

describe.each<[string, () => Promise<Copy>]>([
  ['an embedded store of 0.1.0', () => copyEmbedded('0.1.0')],
  ['a JetStream store of 0.1.0', () => copyJetStream('0.1.0')],
  ['a backup of 0.1.0 in a folder', () => importBackup('0.1.0', { dataDir: join(scratchFolder(), 'data') })],
  ['a backup of 0.1.0 in JetStream', async () => importBackup('0.1.0', await emptyJetStream())],
  [
    'a backup of 0.1.0 in a folder, with more partitions',
    () => importBackup('0.1.0', { dataDir: join(scratchFolder(), 'data') }, '--partitions', '5'),
  ],
  [
    'a backup of 0.1.0 in JetStream, with fewer partitions',
    async () => importBackup('0.1.0', await emptyJetStream(), '--partitions', '1'),
  ],
])('a system on %s', (_, copy) => {
  let opened: Opened;
  beforeAll(async () => {
    opened = await open(await copy(), 'parking-agents.js');
  });

  for (const [promise, check] of Object.entries(promises)) it(promise, () => check(opened));

  it('keeps an actor parked, resumes it under code that fits, and repeats nothing at that second start', async () => {
    const { system } = opened;
    const lift = await system.inspect('lift', 'parked', { details: true });
    expect(lift).toMatchObject({ value: 'charging', parked: expect.stringContaining('charging'), mail: 2 });
    const othersOf = async ({ system }: Opened) => {
      await system.idle();
      const others = (await system.actors()).filter(({ agent }) => agent !== 'lift');
      return others.map(({ agent, key, value, context }) => ({ agent, key, value, context }));
    };
    const others = await othersOf(opened);
    await system.stop();

    const again = await open(opened);

    await expectLiftResumed(again);
    expect(await othersOf(again)).toEqual(others);
    expect(again.runs).toEqual([]);
    await again.system.stop();
  });
});

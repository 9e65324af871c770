import { expect, it, onTestFinished, vi } from 'vitest';
import { silentLogger } from '../../src/base/log.js';
import { SystemStreams } from '../../src/cluster/system-streams.js';
import { Assembly } from '../../src/system/assembly.js';
import { useServer } from './support.js';

const rig = useServer();

it('tries a first start again if the layout that it wrote is not in the meta stream', async () => {
  const assembly = new Assembly(silentLogger);
  onTestFinished(() => assembly.close());
  const cluster = await SystemStreams.on(await assembly.link(rig.server.url), 'callboard', undefined);
  const propose = vi.spyOn(cluster.registry, 'propose').mockResolvedValueOnce();
  expect(await cluster.establish([], 2)).toMatchObject({ partitions: 2 });
  expect(propose).toHaveBeenCalledTimes(2);
});

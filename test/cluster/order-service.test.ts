// @module-tag slow
import { connectSystem } from 'callboard';
import { expect, it, onTestFinished } from 'vitest';
import { partitionOf } from '../../src/agent/keys.js';
import { DEFAULT_PARTITIONS } from '../../src/router/partition-of.js';
import { tellTheStory } from '../order-service/story.js';
import { eventually, scratchFolder } from '../support/systems.js';
import { useServer } from './support.js';

const storeDir = scratchFolder();
const rig = useServer({ storeDir });

async function owners(): Promise<(key: string) => number> {
  const client = await connectSystem({ nats: rig.server.url, logger: false });
  onTestFinished(() => client.stop());
  return eventually(async () => {
    const shares = (await client.nodes()).map(({ shards }) => shards.flatMap(({ partitions }) => partitions));
    expect(shares.map(({ length }) => length)).toEqual([DEFAULT_PARTITIONS / 2, DEFAULT_PARTITIONS / 2]);
    return (key: string) => shares.findIndex((share) => share.includes(partitionOf(key, DEFAULT_PARTITIONS)));
  });
}

it("the manual's order service does the same on two nodes, of which one is killed", { timeout: 240_000 }, () =>
  tellTheStory({ natsUrl: rig.server.url, storeDir, owners }),
);

// Makes the stores of a release's own building: npx tsx test/releases/building/make.ts CHECKOUT
// CHECKOUT is a checkout of that release, installed and built. Use the oldest nats-server that the release supports.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { connect } from 'nats';
import { startNatsServer } from '../../support/nats-server.js';
import { archive, checkout, exported, here, jetstream, making, runUntilKilled, scratch, target } from '../making.js';

const urlOf = (...path: string[]): string => pathToFileURL(join(...path)).href;
const agents = join(scratch, 'agents.mts');

/** It is about noon there, so the policy lets doors be unlocked. */
const hoursWest = new Date().getUTCHours() - 12;
const timeZone = `Etc/GMT${hoursWest < 0 ? '' : '+'}${hoursWest}`;

/** The runs that fill each store, and lines that its backup must have. Else a test could pass on nothing. */
const STORES = {
  building: {
    runs: ['earlier', 'busy'],
    records: {
      'a release in flight': /^c.*"tool":"release_lockdown".*"phase":"started"/m,
      'an unlock in flight': /^c.*"tool":"door_unlock".*"phase":"started"/m,
      'a postponed command': /^h.*citadel\.command\.get_status/m,
      'a failed alert': /^a.*\/failed\t.*the pager is offline/m,
      'an unsent lockdown': /^o.*citadel\.security\.lockdown\.started.*announced/m,
    },
  },
  evacuation: { runs: ['evacuating'], records: { 'an unsent fire alarm': /^o.*citadel\.safety\.fire\.alarm/m } },
};

async function fill(name: string, runs: string[], store: object): Promise<void> {
  const release = urlOf(checkout, 'dist/index.js');
  const options = { agents, policy: join(checkout, 'policies/policy.wasm'), timeZone, ...store };
  for (const run of runs) {
    // The earlier run's incident is due to escalate in the next.
    const env = { BUILDING_SITE: join(here, 'building/site.json'), CLOCK_SHIFT_MS: run === 'earlier' ? -660_000 : 0 };
    const settings = { run, release, factsFile: join(target, `${name}.json`), ...options };
    await runUntilKilled(join(here, 'building/fill.js'), settings, env);
  }
}

async function leaveUnreadInput(nats: string): Promise<void> {
  const producer = await connect({ servers: nats });
  const events = {
    'citadel.safety.fire.alarm': { zone_id: 'unread' },
    'citadel.security.incident': { incident_id: '1', location: 'unread', severity: 'SEVERITY_MEDIUM' },
    'citadel.site.energy.tariff': { peak: true },
  };
  for (const [type, data] of Object.entries(events))
    await producer
      .jetstream()
      .publish(type, Buffer.from(JSON.stringify({ specversion: '1.0', id: type, source: '/panel', type, data })));
  await producer.close();
}

async function makeEmbedded(name: string, { runs, records }: { runs: string[]; records: Record<string, RegExp> }) {
  const dataDir = join(scratch, name);
  await fill(name, runs, { dataDir });
  archive(dataDir, name);
  await exported(name, ['--data-dir', dataDir], records);
}

async function makeJetStream(name: string, { runs, records }: (typeof STORES)['building']): Promise<void> {
  const storeDir = join(scratch, name);
  const server = await startNatsServer({ jetstream: true, storeDir });
  try {
    await fill(name, runs, { nats: server.url, jetstream });
    await leaveUnreadInput(server.url);
    await server.stop();
    archive(storeDir, name);
    await server.restart();
    await exported(name, ['--nats', server.url], records);
  } finally {
    await server.stop();
  }
}

await making(async () => {
  // A tool's error keeps its stack, whose frames would name this machine's folders.
  const code = `import '${urlOf(here, 'building/clock.js')}'; Error.stackTraceLimit = 0;`;
  writeFileSync(agents, `${code} export * from '${urlOf(checkout, 'actors/index.ts')}';`);
  await makeEmbedded('building', STORES.building);
  await makeEmbedded('evacuation', STORES.evacuation);
  await makeJetStream('building-jetstream', STORES.building);
});

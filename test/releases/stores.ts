import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import type { Approval, SystemOptions } from 'callboard';
import { parseTar } from 'nanotar';
import { afterAll } from 'vitest';
import { type NatsServer, startNatsServer } from '../support/nats-server.js';
import { type LoggedSystem, scratchFolder, startSystem } from '../support/systems.js';

/** What the release that made a store said of it, just before it was killed. */
export interface Facts {
  time: string;
  farDeadline: string;
  idempotentCall: string;
  approvals: Approval[];
  deadLetters: string[];
  audit: string[];
}

/** A copy of a store that a release made. */
export interface Copy {
  options: Pick<SystemOptions, 'dataDir' | 'nats' | 'jetstream'>;
  facts: Facts;
  /** What the diary `unread` must get from input that no node had read. */
  unread: string[];
}

export interface Opened extends Copy {
  system: LoggedSystem;
  /** Each run of a tool since it was opened. */
  runs: { tool: string; what: string; callId: string }[];
}

const TIMERS_DUE_MS = 60_000;
const APPROVALS_OPEN_MS = 9 * 365 * 86_400_000;

export const pathOf = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

const servers: NatsServer[] = [];
afterAll(() => Promise.all(servers.map((server) => server.stop())));

export function unpack(archive: string): string {
  const folder = scratchFolder();
  for (const { name, data } of parseTar(gunzipSync(readFileSync(pathOf(archive))))) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), data ?? '');
  }
  return folder;
}

/**
 * A store's deadlines are absolute. Its timers are due a minute after it was made, and its approvals last ten years,
 * which is the most that a policy can give. On a date outside that span, `agents.js` shifts the clock into it.
 */
function setClockFor({ time }: Facts): void {
  const ageMs = Date.now() - Date.parse(time);
  process.env.CLOCK_SHIFT_MS ??= String(Math.min(Math.max(ageMs, 2 * TIMERS_DUE_MS), APPROVALS_OPEN_MS) - ageMs);
}

function factsOf(name: string): Facts {
  const facts: Facts = JSON.parse(readFileSync(pathOf(`${name}.json`), 'utf8'));
  setClockFor(facts);
  return facts;
}

export async function emptyJetStream(storeDir?: string): Promise<Copy['options']> {
  servers.push(await startNatsServer({ jetstream: true, storeDir }));
  return { nats: servers.at(-1)!.url, jetstream: { leaseMs: 1000 } };
}

/** The JetStream store and its backup hold the same system. */
export const clusterOf = (release: string): Omit<Copy, 'options'> => ({
  facts: factsOf(`${release}/jetstream`),
  unread: ['plain', 'partitioned', 'sent'],
});

export async function copyEmbedded(release: string): Promise<Copy> {
  return {
    options: { dataDir: unpack(`${release}/embedded.tar.gz`) },
    facts: factsOf(`${release}/embedded`),
    unread: [],
  };
}

export async function copyJetStream(release: string): Promise<Copy> {
  return { options: await emptyJetStream(unpack(`${release}/jetstream.tar.gz`)), ...clusterOf(release) };
}

export async function open(copy: Copy, agents = 'agents.js'): Promise<Opened> {
  // Importing it sets this thread's clock, so it must follow `setClockFor`.
  const { options } = await import('./agents.js');
  const runs: Opened['runs'] = [];
  function run(call: Opened['runs'][number]): string {
    runs.push(call);
    return `${call.tool} ${call.what}`;
  }
  const system = await startSystem({ ...options, ...copy.options, agents: pathOf(agents), services: { run } });
  return { ...copy, system, runs };
}

import { availableParallelism } from 'node:os';
import * as z from 'zod/mini';
import { memoryBudget } from '../actor/memory-budget.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { LOG_LEVELS, type Logger, type LogLevel } from '../base/log.js';
import {
  accepts,
  checkSettings,
  custom,
  either,
  exactly,
  integer,
  matching,
  oneOf,
  type Rule,
  rule,
  rules,
  withDefaults,
} from '../base/settings.js';
import { JETSTREAM_RULES, type JetStreamOptions } from '../cluster/options.js';
import { SHARE_RULE } from '../cluster/releases.js';
import { GATE_RULES, type GateOptions } from '../gate/open-gate.js';
import type { Identity } from '../identity/identity.js';
import type { IdentityOptions } from '../identity/options.js';
import type { NatsOptions } from '../nats/connection.js';
import { MAX_PARTITIONS } from '../router/partition-of.js';
import { DEFAULT_HEAP_MB } from '../shard/host/heap-limit.js';
import type { ShardSettings } from '../shard/messages.js';
import { noTelemetry, type Telemetry } from '../telemetry/telemetry.js';

/** What `createSystem` takes. Only `agents` is required, and `policy` if they have tools. */
export interface SystemOptions extends GateOptions {
  /** The URL or path of the module that exports the agents, in JavaScript or TypeScript. */
  agents: string | URL;
  /** The number of shard threads. By default one for each core, up to 8. */
  workers?: number | undefined;
  /** The folder of the embedded store, by default `.callboard`; or of a cluster node's cache, by default a temporary one. */
  dataDir?: string | undefined;
  /** A NATS server's URL, or the connection options of nats.js. Events and state then live in JetStream. */
  nats?: NatsOptions | undefined;
  jetstream?: JetStreamOptions | undefined;
  /** A label for this code, such as a version or a commit. It tells apart releases that take the same events. */
  release?: string | undefined;
  /** On JetStream: the share of the partitions, from above 0 to 1, that a new release takes until it is promoted. */
  share?: number | undefined;
  /** The node's SPIFFE identity, for mutual TLS to NATS and for signed events. `{}` uses `SPIFFE_ENDPOINT_SOCKET`. */
  identity?: IdentityOptions | Identity | undefined;
  /** `false` keeps state only while the process runs and, with `nats`, uses core NATS, which delivers at most once. */
  durable?: boolean | undefined;
  /** `false` lets a commit count before it is on the disk. It then survives a killed process, but not a power cut. */
  sync?: boolean | undefined;
  /** The first token of this system's own NATS subjects, so that several can share a server. By default `callboard`. */
  name?: string | undefined;
  /** How many partitions keys are hashed to. It is fixed when the store is made. By default 16. */
  partitions?: number | undefined;
  /**
   * A repeat of an event is always dropped for two minutes, and beyond that until this long or a million deliveries have
   * passed. By default 10 minutes.
   */
  duplicateWindowMs?: number | undefined;
  /** An event this many turns away from the one that began its chain is a dead letter. By default 1,000. */
  maxHops?: number | undefined;
  /** An actor that is unused for one to two times this long leaves memory. By default 30 seconds. */
  passivateAfterMs?: number | undefined;
  /** How many actors each shard keeps decoded in memory. By default 100,000. */
  maxActiveActors?: number | undefined;
  /** The heap of each shard. By default 1,024 MiB, or Node's `--max-old-space-size` if that is set. */
  shardHeapMb?: number | undefined;
  /** How long audit records are kept. By default 90 days. */
  auditRetentionMs?: number | undefined;
  /** How long after a `purge` the system compacts by itself, which removes the actor's bytes. By default a day. */
  compactAfterMs?: number | undefined;
  /** The share of events with no trace of their own that are offered to the tracer to begin one. By default all. */
  traceSampleRatio?: number | undefined;
  /** A pino-style logger, or the least level to write to standard error, or `false`. By default `'info'`. */
  logger?: Logger | LogLevel | false | undefined;
}

const isLogger = (value: unknown): boolean =>
  LOG_LEVELS.every((level) => typeof (value as Logger)?.[level] === 'function');

export const OPTION_RULES: Record<keyof SystemOptions, Rule> = {
  agents: custom(
    (value) => accepts(rules.text, value) || (value as URL)?.protocol === 'file:',
    'the path or file URL of the module that exports the agents',
  ),
  workers: integer(1, MAX_PARTITIONS),
  dataDir: rules.text,
  // Not checked here, because an error would show the value, which may hold a password.
  nats: rules.anything,
  identity: rules.object,
  jetstream: rules.object,
  release: matching(/^[!-~]{1,128}$/, 'up to 128 ASCII characters, with no space'),
  share: SHARE_RULE,
  durable: rules.boolean,
  sync: rules.boolean,
  name: matching(/^[A-Za-z0-9_-]{1,32}$/, 'up to 32 letters, digits, "_" and "-"'),
  partitions: integer(1, MAX_PARTITIONS),
  duplicateWindowMs: integer(120_000),
  maxHops: integer(16, 2 ** 31),
  passivateAfterMs: integer(1),
  maxActiveActors: integer(1),
  shardHeapMb: integer(32),
  ...GATE_RULES,
  auditRetentionMs: integer(1),
  compactAfterMs: integer(100),
  traceSampleRatio: rule(z.number().check(z.gte(0), z.lte(1)), 'a number from 0 to 1'),
  logger: either(oneOf(...LOG_LEVELS), either(exactly(false), custom(isLogger, 'a pino-style logger'))),
};

export const DEFAULT_DATA_DIR = '.callboard';
const MAX_DEFAULT_WORKERS = 8;

export function checkJetStreamOptions(owner: string, { jetstream = {} }: Pick<SystemOptions, 'jetstream'>): void {
  checkSettings('INVALID_OPTION', `${owner}: jetstream`, jetstream, JETSTREAM_RULES);
}

export function resolveOptions(options: SystemOptions) {
  checkSettings('INVALID_OPTION', 'createSystem', options, OPTION_RULES, ['agents']);
  checkJetStreamOptions('createSystem', options);
  const defaults = {
    workers: Math.min(availableParallelism(), MAX_DEFAULT_WORKERS),
    durable: true,
    sync: true,
    name: RUNTIME_TOKEN,
    traceSampleRatio: 1,
  };
  return { ...options, ...withDefaults(defaults, options) };
}

export type ResolvedOptions = ReturnType<typeof resolveOptions>;

type Tunable = 'name' | 'duplicateWindowMs' | 'maxHops' | 'passivateAfterMs' | 'maxActiveActors' | 'auditRetentionMs';

export function shardSettings(
  options: Pick<SystemOptions, Tunable | 'timeZone' | 'shardHeapMb'>,
  partitions: number,
  { traceRatio, measures }: Telemetry = noTelemetry,
): ShardSettings {
  const defaults = {
    name: RUNTIME_TOKEN,
    duplicateWindowMs: 600_000,
    maxHops: 1000,
    passivateAfterMs: 30_000,
    maxActiveActors: 100_000,
    auditRetentionMs: 90 * 86_400_000,
  };
  return {
    ...withDefaults(defaults, options),
    timeZone: options.timeZone,
    partitions,
    budget: memoryBudget(options.shardHeapMb ?? DEFAULT_HEAP_MB),
    traceRatio,
    measures,
    lingerMs: 50,
    maxSleepMs: 1000,
  };
}

import { type RunningAgent, runAgents } from '../../actor/running-agent.js';
import { agentsOf, importAgents, locateAgents, unknownAgent } from '../../agent/load-agents.js';
import { checkSubject } from '../../agent/subjects.js';
import { CallboardError } from '../../base/errors.js';
import { loggerOf, throttled } from '../../base/log.js';
import { printable } from '../../base/printable.js';
import { toJson } from '../../event/to-json.js';
import { generatedLoad, makersFor } from '../bench/generated-load.js';
import type { Load } from '../bench/load.js';
import { measure, type Plan } from '../bench/measure.js';
import { Recording } from '../bench/recorded-load.js';
import { type BenchResult, leftOutLines, remarksOn, reportOf, type Source } from '../bench/report.js';
import { Rounds } from '../bench/rounds.js';
import { openScratch } from '../bench/scratch.js';
import { figure } from '../format.js';
import { policyOf } from '../module-exports.js';
import { misuse } from '../options.js';
import { EXIT, print, printJson, reserveStdout, warn } from '../output.js';
import { createProgress } from '../progress.js';
import { isNews, remarksOnCallbacks } from '../rehearsal.js';
import { type IdentityFlags, identityOptionsOf } from '../service/identity.js';
import { jetStreamOptionsOf, type NatsFlags, natsOptionsOf } from '../service/nats-options.js';

interface BenchOptions extends Plan, NatsFlags, IdentityFlags {
  agent?: string[];
  actors?: number;
  seed?: number;
  subject?: string;
  timeoutMs: number;
  workers?: number;
  durable: boolean;
  scratchDir?: string;
  policy?: string;
  timeZone?: string;
  json?: boolean;
}

interface Supply {
  load: Load;
  source(): Source;
}

const DEFAULT_ACTORS = 1000;

export async function bench(module: string, paths: string[], options: BenchOptions) {
  reserveStdout();
  const file = locateAgents(module);
  const exported = await importAgents(file);
  const agents = runAgents(agentsOf(exported));
  const chosen = [...new Set(options.agent ?? agents.keys())].map((name) => {
    if (!agents.has(name)) throw unknownAgent(name, agents.keys());
    return agents.get(name)!;
  });
  if (chosen.length === 0) throw misuse('--agent needs the name of at least one agent.');

  let progress = createProgress();
  const note = (text: string): void => progress.note(text);
  const { load, source } = await (paths.length > 0
    ? recorded(paths, chosen, options, note)
    : generated(chosen, options));
  const stall = { timeoutMs: options.timeoutMs, pending: async () => (await scratch.system.stats()).pending };
  const rounds = new Rounds(load, stall, (label, events) => {
    progress = createProgress({ totalBytes: events, label });
    return progress;
  });
  const logger = loggerOf((level, fields, message) => {
    if (isNews(level, message)) note(printable(`${message}: ${toJson(fields)}`));
  });
  const policy = options.policy ?? policyOf(exported);
  const { workers, durable, scratchDir, timeZone } = options;
  // From before anything is made, so that an interrupted run leaves nothing behind.
  const interrupted = new Promise<undefined>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(undefined));
  });
  const scratch = await openScratch({
    agents: file,
    workers,
    durable,
    scratchDir,
    timeZone,
    policy: policy ?? (() => ({ effect: 'allow' })),
    logger: throttled(logger, Date.now),
    ...(options.nats !== undefined && {
      nats: natsOptionsOf(options),
      jetstream: jetStreamOptionsOf(options),
      identity: identityOptionsOf(options),
    }),
  });
  const measured = await Promise.race([measure(scratch, rounds, options), interrupted]).finally(() => {
    progress.done();
    return scratch.close();
  });
  if (!measured) throw new CallboardError('STOPPED', 'the run was interrupted, and its scratch store removed.');

  const machines = [...agents.values()].map(({ name, chart: { path, reason } }) => ({ agent: name, path, reason }));
  const result: BenchResult = {
    store: scratch.store,
    workers: scratch.workers,
    source: source(),
    ...measured,
    machines,
  };
  if (options.json) printJson(result);
  else print(reportOf(result));
  warn(...remarksOn(result), ...remarksOnCallbacks(agentsOf(exported)));
  if (result.latency) return EXIT.ok;
  const advice =
    'A mailbox may be full, behind an ask, a backoff or a failure. Send fewer events to each actor, or raise --timeout-ms.';
  warn(`The agents took no event for ${figure(options.timeoutMs)} ms. ${advice}`);
  return EXIT.failed;
}

async function generated(agents: RunningAgent[], options: BenchOptions): Promise<Supply> {
  const { actors = DEFAULT_ACTORS, seed = 1, subject } = options;
  if (subject !== undefined) throw misuse('--subject routes a recording. Give a file of events, or leave it out.');
  const { makers, starters, leftOut } = await makersFor(agents, seed);
  if (makers.length === 0) {
    const lines = ['no event can be generated. Give a file of recorded events.', ...leftOutLines(leftOut)];
    throw new CallboardError('INVALID_AGENT', lines.join('\n'));
  }
  const types = makers.map(({ agent, type }) => ({ agent: agent.name, type }));
  return {
    load: generatedLoad(makers, actors, seed, starters),
    source: () => ({ kind: 'generated', seed, actors, types, leftOut }),
  };
}

function recorded(
  paths: string[],
  agents: RunningAgent[],
  options: BenchOptions,
  note: (text: string) => void,
): Supply {
  const { actors, seed, subject } = options;
  if ((actors ?? seed) !== undefined)
    throw misuse('--actors and --seed are for generated events. A recording has its own.');
  if (subject !== undefined) checkSubject(subject);
  const recording = new Recording(paths, agents, subject, note);
  return {
    load: recording.load(),
    source: () => ({
      kind: 'recording',
      passes: recording.passes,
      badLines: recording.files.badLines,
      unrouted: recording.unrouted,
      keyless: recording.keyless,
    }),
  };
}

import type { Stats } from '../shard/host/stats.js';
import type { System } from '../system/operations/system.js';

/** Where OpenTelemetry's instruments have the same figure, they have the same name. */
const FAMILIES: [name: string, stat: keyof Stats, help: string][] = [
  ['accepted_total', 'accepted', 'Deliveries that were accepted'],
  ['processed_total', 'processed', 'Deliveries that were handled and committed'],
  ['ignored_total', 'ignored', 'Deliveries that enabled no transition'],
  ['duplicates_total', 'duplicates', 'Repeated events that were dropped'],
  ['dropped_total', 'dropped', 'Events dropped by a mailbox, or by a full buffer'],
  ['dead_letters_total', 'deadLettered', 'Events that became dead letters'],
  ['emitted_total', 'emitted', 'Events that actors and the runtime published'],
  ['unheard_total', 'unheard', 'Published events that no agent and no subscriber heard'],
  ['timers_fired_total', 'timersFired', 'Timers that fired'],
  ['restarts_total', 'restarts', 'Failed turns'],
  ['shard_restarts_total', 'shardRestarts', 'Shards that were replaced'],
  ['pending', 'pending', 'Deliveries that are accepted and not yet handled'],
  ['mailbox_depth', 'inMailboxes', 'Events that wait in mailboxes'],
  ['actors_active', 'activeActors', 'Actors in memory'],
];

function family(name: string, help: string, value: number): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${name} ${value}\n`;
}

/** Prometheus text: what the host collects, and then those of the system's own figures that it lacks. */
export async function metricsPage(system: System, collect: (() => string | Promise<string>) | undefined) {
  const [stats, { ready }, collected = ''] = await Promise.all([system.stats(), system.readiness(), collect?.()]);
  const own: [string, string, number][] = [
    ['callboard_ready', 'Whether the node can take events and commit them', Number(ready)],
    ...FAMILIES.map(([name, stat, help]): [string, string, number] => [`callboard_${name}`, help, stats[stat]]),
    ['process_resident_memory_bytes', 'Resident memory', process.memoryUsage.rss()],
    [
      'process_cpu_seconds_total',
      'User and system CPU time',
      (process.cpuUsage().user + process.cpuUsage().system) / 1e6,
    ],
    ['process_start_time_seconds', 'When the process started', performance.timeOrigin / 1000],
  ];
  const lacking = own.filter(([name]) => !collected.includes(`# TYPE ${name} `));
  return [collected.replace(/(?<=[^\n])$/, '\n'), ...lacking.map((row) => family(...row))].join('');
}

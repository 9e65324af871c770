import type { AuditRecord } from '../../actor/audit-record.js';
import type { ActorSummary, ActorView } from '../../actor/view.js';
import type { Agent } from '../../agent/define-agent.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { loggerOf } from '../../base/log.js';
import { toJson } from '../../event/to-json.js';
import type { System } from '../../system/operations/system.js';
import { VirtualClock } from '../../testing/virtual-clock.js';
import type { EventFiles, GoodEntry } from '../event-files.js';
import { actorName, failureText } from '../format.js';
import { isNews } from '../rehearsal.js';
import { Problems } from './problems.js';
import { findStart, timeOf } from './recorded-time.js';
import { type CallsResult, type PolicyChoice, ReplayGate } from './replay-gate.js';
import { bySubject, byType } from './router.js';
import { ScratchSystem } from './scratch-system.js';

interface FailedActor {
  agent: string;
  key: string;
  failure: NonNullable<ActorView['failure']>;
}

/** What `replay --json` prints. */
export interface ReplayResult extends CallsResult {
  /** Deliveries: one for each actor that an event, recorded or emitted, was applied to. */
  processed: number;
  /** Dead letters, and the lines that are no events or have no key. */
  deadLettered: number;
  emitted: Record<string, number>;
  actors: ActorSummary[];
  /** The actors that are failed at the end. A failed timer or result leaves no dead letter. */
  failed: FailedActor[];
  /** The well-formed events in the files. */
  events: number;
  /** Those that went to no agent, by type. */
  unrouted: Record<string, number>;
  /** Those whose time was behind the clock. */
  late: number;
  duplicates: number;
  dropped: number;
  /** Mail that still waits for its actor. */
  pending: number;
  timersFired: number;
  /** The clock at the start and at the end. */
  from: string;
  to: string;
}

const MAX_TYPES = 10_000;

class Tally {
  readonly #counts = new Map<string, number>();

  add(type: string): void {
    const name = this.#counts.size < MAX_TYPES || this.#counts.has(type) ? type : '(other types)';
    this.#counts.set(name, (this.#counts.get(name) ?? 0) + 1);
  }

  result(): Record<string, number> {
    return Object.fromEntries([...this.#counts].sort(([a], [b]) => (a < b ? -1 : 1)));
  }
}

export async function replayEvents(
  agents: readonly Agent[],
  files: EventFiles,
  { subject, ...choice }: PolicyChoice & { subject?: string | undefined },
): Promise<ReplayResult> {
  const { startAt = Date.now(), pieces } = await findStart(files.read());
  const logger = loggerOf((level, fields, message) => {
    if (isNews(level, message)) files.note(`${message}: ${toJson(fields)}`);
  });
  const clock = new VirtualClock(startAt);
  const gate = await ReplayGate.open(agents, choice, clock, logger);
  const scratch = new ScratchSystem(agents, clock, gate.settings, logger);
  const { node, system } = scratch;
  const problems = new Problems(files, system);
  let keyless = 0;
  const refuse = ({ file, line }: GoodEntry, problem: string): void => {
    keyless++;
    problems.track({ file, line, problem });
  };
  const deliver = subject === undefined ? byType(node, refuse) : bySubject(node, subject);
  const [emitted, unrouted] = [new Tally(), new Tally()];
  let late = 0;
  system.subscribe('>', ({ type }) => type.startsWith(`${RUNTIME_TOKEN}.`) || emitted.add(type));
  system.subscribe(`${RUNTIME_TOKEN}.audit.decision`, ({ data }) => gate.add(data as AuditRecord));
  await scratch.start();

  for await (const entries of pieces) {
    for (const entry of entries) {
      if ('event' in entry) {
        const time = timeOf(entry) ?? clock.now();
        if (time < clock.now()) late++;
        // An `await` of nothing would still cost as much as the turn does.
        const advancing = scratch.advanceTo(time);
        if (advancing) await advancing;
        if (!deliver(entry)) unrouted.add(entry.event.type);
        const settling = scratch.settle();
        if (settling) await settling;
      }
      if (problems.track(entry)) {
        await problems.report();
        await scratch.settle();
      }
    }
  }

  await system.idle();
  await problems.report();
  const actors = await system.actors({ limit: Infinity });
  const failed = await failuresOf(system, actors);
  for (const { agent, key, failure } of failed) {
    files.problem(undefined, `${actorName(agent, key)} has failed since ${failure.since} ${failureText(failure)}`);
  }
  const { processed, deadLettered, duplicates, dropped, pending, timersFired } = await system.stats();
  await system.stop();
  return {
    processed,
    deadLettered: deadLettered + files.badLines + keyless,
    emitted: emitted.result(),
    ...gate.result(),
    actors,
    failed,
    events: files.events,
    unrouted: unrouted.result(),
    late,
    duplicates,
    dropped,
    pending,
    timersFired,
    from: new Date(startAt).toISOString(),
    to: new Date(clock.now()).toISOString(),
  };
}

async function failuresOf(system: System, actors: readonly ActorSummary[]): Promise<FailedActor[]> {
  const failed = actors.filter(({ status }) => status === 'failed');
  const views = await Promise.all(failed.map(({ agent, key }) => system.inspect(agent, key)));
  return failed.flatMap(({ agent, key }, at) => {
    const failure = views[at]?.failure;
    return failure ? { agent, key, failure } : [];
  });
}

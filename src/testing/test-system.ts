import type { ToolContext } from '../agent/define-tool.js';
import type { CloudEvent } from '../event/cloud-event.js';
import type { AnyAgents, System } from '../system/operations/system.js';
import type { SystemOptions } from '../system/options.js';

/** The options of `createSystem` that mean the same in a test. */
export const SHARED_OPTIONS = [
  'name',
  'workers',
  'partitions',
  'duplicateWindowMs',
  'maxHops',
  'passivateAfterMs',
  'maxActiveActors',
  'logger',
  'policy',
  'guards',
  'services',
  'timeZone',
  'shadow',
  'disabledTools',
  'trustDomain',
  'auditRetentionMs',
] as const;

/** What a path or URL says about the agents' types: nothing. */
export type ModuleOf<Agents> = Agents extends string | URL ? AnyAgents : Agents;

/** Takes the place of a tool's `run`. It is a method's type, so that a stub may name the type of its input. */
export type ToolStub = { run(input: unknown, context: ToolContext<unknown>): unknown }['run'];

/** One run of a tool, or of its stub. */
export interface ToolCall extends Pick<ToolContext, 'callId' | 'agent' | 'key' | 'attempt' | 'caller'> {
  tool: string;
  input: unknown;
  /** The virtual time at which it began. */
  time: number;
}

/** What `createTestSystem` and `everyCrashPoint` take. */
export interface TestSystemOptions<Agents = AnyAgents> extends Pick<SystemOptions, (typeof SHARED_OPTIONS)[number]> {
  /** An imported module, an array of agents, or the URL or path of a module. */
  agents: Agents | string | URL;
  /** Where the clock starts: a `Date`, milliseconds or RFC 3339. By default 2030-01-01T00:00:00Z. */
  startTime?: Date | number | string | undefined;
  /** Decides generated ids and the jitter of backoffs. By default 1. */
  seed?: number | undefined;
  /** Stubs, by tool name. A call still passes the gate. A tool with no stub really runs, in this thread. */
  tools?: Record<string, ToolStub> | undefined;
  /** How long, in real time, to wait for a tool, policy or guard before going on without it. By default 1,000. */
  toolWaitMs?: number | undefined;
}

/** What changes while a test system is down. */
export interface RestartOptions<Agents> {
  /** How long nothing runs. By default 0. */
  downtimeMs?: number | undefined;
  /** New code, as in a deploy. */
  agents?: Agents | string | URL | undefined;
}

/**
 * A system on a virtual clock. Each method resolves once all that follows from it has happened. One that cannot finish
 * at the present time, such as an `ask` with no reply, moves the clock on when the test is doing nothing else.
 */
export interface TestSystem<Module = AnyAgents> extends System<Module> {
  /** The virtual time, in milliseconds since the epoch. */
  now(): number;
  /**
   * Lets time pass. Each timer fires at its own deadline.
   *
   * @example
   * await system.advance(5000);
   */
  advance(ms: number): Promise<void>;
  /**
   * Kills the system and starts it again on the same store. Resolves with this system, typed for the new code.
   *
   * @example
   * await system.restart({ downtimeMs: 60_000, agents: await import('./agents-v2.js') });
   */
  restart<Agents = Module>(options?: RestartOptions<Agents>): Promise<TestSystem<ModuleOf<Agents>>>;
  /** What the agents have emitted, oldest first. An event that is published again after a crash is here once. */
  readonly emitted: CloudEvent[];
  /** The same for what the runtime has published about actors, such as `callboard.actor.failed`. */
  readonly announced: CloudEvent[];
  /** Each run of a tool, oldest first. A call that was denied is only in `audit`. */
  readonly calls: ToolCall[];
}

import type { Agent } from '../agent/define-agent.js';
import type { Release } from '../agent/release.js';
import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { deferred } from '../base/deferred.js';
import { CallboardError } from '../base/errors.js';
import { type Logger, loggerFor } from '../base/log.js';
import { aloneWith, ownLog, Releases } from '../cluster/releases.js';
import { DEFAULT_PARTITIONS } from '../router/partition-of.js';
import { Blame } from '../shard/host/blame.js';
import { withoutVerifying } from '../shard/host/credentials.js';
import type { LaunchShard } from '../shard/host/shard-thread.js';
import type { Store } from '../store/store.js';
import { systemOf } from '../system/assembly.js';
import { Node } from '../system/node/node.js';
import type { Sender } from '../system/node/sender.js';
import type { System } from '../system/operations/system.js';
import { shardSettings } from '../system/options.js';
import { inlineShards } from './inline-shards.js';
import { LastingSubscribers } from './lasting-subscribers.js';
import { MemoryStore } from './memory-store.js';
import { MortalClock } from './mortal-clock.js';
import { Observer } from './observer.js';
import type { ResolvedTestOptions } from './options.js';
import { Prepared } from './prepared.js';
import { type Interference, TestTools } from './test-tools.js';
import { VirtualClock } from './virtual-clock.js';
import { WatchedInput } from './watched-input.js';

/** One run of the process. */
export interface Life {
  clock: MortalClock;
  node: Node;
  system: System;
  sender: Sender;
}

/** Is told each moment at which a crash could matter, and says whether to crash there. */
export type CrashPlan = (moment: string) => boolean;

/** A store, a clock, and one node after another on them. */
export class Harness {
  readonly clock: VirtualClock;
  readonly observer: Observer;
  readonly tools: TestTools;
  readonly name: string;
  readonly #store = new MemoryStore();
  readonly #logger: Logger;
  #code!: { agents: readonly Agent[]; launch: LaunchShard; gateOf: Awaited<ReturnType<TestTools['open']>> };
  readonly #releaseLog = ownLog();
  #release!: Release;
  readonly durables = new LastingSubscribers((work) => this.tools.last(work));
  #life: Life | undefined;
  #running = deferred<Life>();
  #commits = 0;
  #stopping = false;

  constructor(
    private readonly options: ResolvedTestOptions,
    private readonly crashesAt: CrashPlan,
    private readonly prepared = new Prepared(),
    interference?: Interference,
  ) {
    this.name = options.name ?? RUNTIME_TOKEN;
    this.#logger = loggerFor(options.logger ?? false);
    this.clock = new VirtualClock(options.startTime, options.seed);
    this.observer = new Observer(this.name, this.clock, this.#logger);
    this.tools = new TestTools(options, this.clock, this.#logger, interference);
  }

  /** False from a `kill` until the next `restart`. */
  get running(): boolean {
    return this.#life !== undefined;
  }

  readonly settle = (): Promise<void> => this.tools.settle();

  /** Kills what runs, if anything, and starts again. Code that cannot run is refused before that. */
  async restart(downtimeMs = 0, agents?: readonly Agent[]): Promise<void> {
    if (agents) {
      const code = this.prepared.codeOf(agents);
      this.#code = {
        agents,
        launch: inlineShards(code.running, this.clock, this.#store.openFolded),
        gateOf: await this.tools.open(agents, this.prepared),
      };
      this.#release = code.release;
      await aloneWith(this.#release, this.#releaseLog, this.clock.now());
    }
    this.kill();
    this.#stopping = false;
    this.clock.skipTo(this.clock.now() + downtimeMs);
    const life = this.#create();
    this.#life = life;
    await life.node.open();
    life.node.start();
    this.durables.attach(life.system);
    this.#running.resolve(life);
  }

  /** Whether an event for this agent has an id of its own. A plain event's `id` is payload. */
  bringsId(agent: string, event: unknown): boolean {
    return (
      (event as { id?: unknown } | undefined)?.id != null &&
      !this.#code.agents.find(({ name }) => name === agent)?.plain
    );
  }

  kill(): void {
    if (!this.#life) return;
    this.#life.clock.die();
    this.durables.attach(undefined);
    // It may wait for a commit that now never ends.
    void this.#life.node.destroy();
    this.#life = undefined;
    this.#running = deferred();
  }

  async stop(): Promise<void> {
    if (this.#stopping) return;
    this.#stopping = true;
    const { node } = await this.#running.promise;
    await node.drain();
    await node.destroy();
    await this.tools.close();
    this.observer.asks.close(node.program.stopped!);
  }

  /** Does the work, and again if a crash cuts it short, as a producer in another process would. */
  async persist<Result>(work: (life: Life, again: boolean) => Promise<Result>): Promise<Result> {
    for (let again = false; ; again = true) {
      const life = await this.#running.promise;
      try {
        return await work(life, again);
      } catch (error) {
        if (life.clock.alive || !(error instanceof CallboardError && error.code === 'STOPPED')) throw error;
      }
    }
  }

  #create(): Life {
    const { partitions = DEFAULT_PARTITIONS, workers = 2 } = this.options;
    const clock = new MortalClock(this.clock);
    const reach = (moment: string): void => {
      if (clock.alive && !this.#stopping && this.crashesAt(moment)) void this.restart();
    };
    const settings = shardSettings(this.options, partitions);
    const { gateOf, ...code } = this.#code;
    const gate = gateOf(clock, reach);
    const node = new Node({
      ...code,
      launch: withoutVerifying(code.launch, code.agents, gate.agentId),
      gate,
      name: this.name,
      settings: { ...settings, lingerMs: 0, maxSleepMs: Infinity },
      shards: Math.min(workers, partitions),
      store: this.#storeFor(clock, reach),
      releases: new Releases(this.#release, this.#releaseLog),
      blame: new Blame(),
      clock,
      logger: this.#logger,
      input: (self) => new WatchedInput(self, clock, this.observer, reach),
      asks: this.observer.asks,
      subscriptions: this.observer.subscriptions,
    });
    return { clock, node, sender: node.sender, system: systemOf(node, () => this.stop()) };
  }

  #storeFor(clock: MortalClock, reach: (moment: string) => void): Store {
    return {
      load: (partition) => this.#store.load(partition),
      commit: async (commits) => {
        const number = ++this.#commits;
        reach(`before commit ${number}`);
        if (clock.alive) await this.#store.commit(commits);
        reach(`after commit ${number}`);
      },
    };
  }
}

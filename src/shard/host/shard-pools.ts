import type { Piscina } from 'piscina';
import { passOnLoader, startsItself } from '../../agent/load-agents.js';
import { realClock, within } from '../../base/clock.js';
import { inPackage } from '../../base/in-package.js';
import { loadDependency } from '../../base/lazy.js';
import { sharedCount } from '../../base/thread-data.js';
import type { HeapLimit } from './heap-limit.js';

const SHARD = 'callboard shard';
/** How long a thread that was started early waits for its shard. */
const IDLE_MS = 60_000;
const MAX_LOADING_MS = 10_000;

export const workerUrl = (): URL => inPackage('dist/shard/worker.js');

// A worker refuses some of the host's flags, and loaders such as `--import tsx` fail in one on Node 20.
export const workerFlags = (): string[] =>
  process.execArgv.filter((flag) => /^--(conditions=|cpu-prof|heap-prof)/.test(flag));

/** A one-thread pool for each shard. A shared pool cannot keep a task's state on one thread. */
export class ShardPools {
  readonly #Piscina = loadDependency<typeof import('piscina')>('piscina').Piscina;
  readonly #early: Piscina[] = [];
  readonly #loading = new WeakMap<Piscina, Promise<unknown>>();
  readonly #sharedCount = sharedCount();

  constructor(
    readonly agentsFile: string,
    readonly heap: HeapLimit,
  ) {
    // This is a shard whose agents module calls `createSystem`. Each new shard would do the same, without end.
    if (this.#Piscina.workerData === SHARD) throw startsItself('calls createSystem');
    passOnLoader();
  }

  /** Starts threads that load the agents while the host does. A failure to load shows again in the shard's own task. */
  startEarly(count: number): void {
    while (this.#early.length < count) this.#early.push(this.#start('preload'));
  }

  take(): Piscina {
    return (sharedCount() === this.#sharedCount && this.#early.shift()) || this.#start('load');
  }

  /** Runs a task once the pool has loaded. Piscina would leave a queued task waiting for ever if the thread died first. */
  async run(pool: Piscina, ...task: Parameters<Piscina['run']>): Promise<void> {
    await this.#loading.get(pool);
    await pool.run(...task);
  }

  /** Await this before ending a thread: Node 20 aborts the process if a thread ends while requiring an ES module. */
  async untilLoaded(pool: Piscina): Promise<void> {
    await within(realClock, MAX_LOADING_MS, this.#loading.get(pool)!);
  }

  /** Ends the threads that no shard has taken. */
  async close(): Promise<void> {
    await Promise.all(this.#early.splice(0).map((pool) => this.untilLoaded(pool).then(() => pool.destroy())));
  }

  #start(name: 'load' | 'preload'): Piscina {
    const pool = new this.#Piscina({
      filename: workerUrl().href,
      // With no minimum, the pool does not replace a dead thread behind the supervisor's back.
      minThreads: 0,
      maxThreads: 1,
      idleTimeout: IDLE_MS,
      // Waiting on atomics would freeze the shard's timers.
      atomics: 'disabled',
      recordTiming: false,
      execArgv: workerFlags(),
      workerData: SHARD,
      // At the heap's limit Node grants 16 MiB more to end the thread in. The young objects that survive, a third of
      // this size, must fit in that, or the whole process aborts.
      resourceLimits: { maxOldGenerationSizeMb: this.heap.mb, maxYoungGenerationSizeMb: 48 },
    }).on('error', () => {});
    const loading = pool.run(this.agentsFile, { name }).catch(() => {});
    this.#loading.set(pool, loading);
    return pool;
  }
}

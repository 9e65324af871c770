import { type Clock, sleep } from '../../src/base/clock.js';
import { silentLogger } from '../../src/base/log.js';
import type { GateSettings } from '../../src/gate/gate-parts.js';
import { Blame } from '../../src/shard/host/blame.js';
import type { ShardSettings } from '../../src/shard/messages.js';
import type { Commit, Store } from '../../src/store/store.js';
import { systemOf } from '../../src/system/assembly.js';
import { LocalInput } from '../../src/system/node/local-input.js';
import { Node, type NodeDeps } from '../../src/system/node/node.js';
import type { System } from '../../src/system/operations/system.js';
import { MortalClock } from '../../src/testing/mortal-clock.js';
import type { Dice } from './dice.js';
import type { Disk } from './disk.js';
import { type Code, Threads } from './threads.js';

/** How often each thing goes wrong, from 0 to 1. */
export interface Faults {
  failedCommit: number;
  ambiguousCommit: number;
  slowCommit: number;
  failedLoad: number;
  delayedMessage: number;
  deathAtMessage: number;
  crashAtCommit: number;
}

/** Changes the runtime's parts for the worse, to show that the simulator notices. */
export type Sabotage = (deps: NodeDeps) => NodeDeps;

export interface Surroundings {
  clock: Clock;
  dice: Dice;
  disk: Disk;
  settings: ShardSettings;
  shards: number;
  sabotage: Sabotage;
  gateOf(process: MortalClock): GateSettings;
  /** Whether this fault happens now. */
  strikes(fault: keyof Faults): boolean;
  crash(): void;
  fail(error: unknown): void;
}

const NEVER = new Promise<never>(() => {});

/** One run of the real node, on a disk and on threads that fail. */
export class Process {
  readonly clock: MortalClock;
  readonly node: Node;
  readonly system: System;
  /** The number of commits that have begun and not ended. */
  committing = 0;
  readonly threads: Threads;

  constructor(
    private readonly around: Surroundings,
    code: Code,
  ) {
    const { settings, shards, sabotage } = around;
    this.clock = new MortalClock(around.clock);
    this.threads = new Threads(around, this.clock, code, () => this.node.dispatcher.foreseen > 0);
    this.node = new Node(
      sabotage({
        name: 'callboard',
        agents: code.agents,
        settings,
        shards,
        input: (node) => new LocalInput(node),
        store: this.#store(),
        launch: this.threads.launch,
        gate: around.gateOf(this.clock),
        blame: new Blame(),
        clock: this.clock,
        logger: silentLogger,
      }),
    );
    this.system = systemOf(this.node, () => this.node.drain());
  }

  kill(): void {
    this.clock.die();
    void this.node.destroy();
  }

  #store(): Store {
    const { disk, strikes } = this.around;
    let opened = 0;
    return {
      load: async (partition) => {
        // A store that cannot be read at the start is an error to the user, and no fault to recover from.
        if (++opened > this.around.settings.partitions && strikes('failedLoad')) throw new Error('a failed read');
        return disk.read(partition);
      },
      commit: async (commits) => {
        this.committing++;
        await this.#commit(commits).finally(() => this.committing--);
      },
    };
  }

  async #commit(commits: readonly Commit[]): Promise<void> {
    const { disk, dice, strikes, crash, fail } = this.around;
    const linger = async (): Promise<void> => {
      if (strikes('slowCommit')) await sleep(this.clock, dice.pick([1, 15, 400]));
      if (this.clock.alive && strikes('crashAtCommit')) crash();
      if (!this.clock.alive) await NEVER;
    };
    await linger();
    if (strikes('failedCommit')) throw new Error('a failed commit');
    const ambiguous = strikes('ambiguousCommit');
    if (!this.clock.alive) await NEVER;
    try {
      // Each partition's commit is whole, but they need not stand or fall together.
      for (const commit of commits) if (!ambiguous || dice.chance(0.7)) disk.write(commit);
    } catch (error) {
      fail(error);
    }
    await linger();
    if (ambiguous) throw new Error('a commit that may have happened');
  }
}

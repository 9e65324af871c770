import type { Agent } from '../../agent/define-agent.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import type { Logger } from '../../base/log.js';
import type { GateSettings } from '../../gate/gate-parts.js';
import { Blame } from '../../shard/host/blame.js';
import { withoutVerifying } from '../../shard/host/credentials.js';
import type { Commit } from '../../store/store.js';
import { systemOf } from '../../system/assembly.js';
import { LocalInput } from '../../system/node/local-input.js';
import { Node } from '../../system/node/node.js';
import type { System } from '../../system/operations/system.js';
import { shardSettings } from '../../system/options.js';
import { inlineShards } from '../../testing/inline-shards.js';
import { MemoryStore } from '../../testing/memory-store.js';
import type { VirtualClock } from '../../testing/virtual-clock.js';

class WatchedStore extends MemoryStore {
  /** A commit has begun since this was last cleared. */
  written = false;

  override commit(commits: readonly Commit[]): Promise<void> {
    this.written = true;
    return super.commit(commits);
  }
}

/** A backoff would hold an actor's mail for good where the recording's time stands still, or ends. */
const withoutBackoff = (agent: Agent): Agent => ({
  ...agent,
  supervision: { ...agent.supervision, maxRestarts: 1, withinMs: 0 },
});

/** The real runtime in this thread, on a clock that moves only when told to. It commits only when something waits. */
export class ScratchSystem {
  readonly clock: VirtualClock;
  readonly node: Node;
  readonly system: System;
  readonly #store = new WatchedStore();

  constructor(definitions: readonly Agent[], clock: VirtualClock, gate: GateSettings, logger: Logger) {
    const agents = definitions.map(withoutBackoff);
    this.clock = clock;
    this.node = new Node({
      name: RUNTIME_TOKEN,
      agents,
      settings: {
        // With an endless window, whether a repeat is dropped does not hang on when commits happen to fall.
        ...shardSettings({ duplicateWindowMs: Infinity, timeZone: gate.localTime.at(0).timeZone }, 1),
        lingerMs: Infinity,
        maxSleepMs: Infinity,
        passivateAfterMs: Infinity,
      },
      shards: 1,
      input: (node) => new LocalInput(node),
      store: this.#store,
      launch: withoutVerifying(inlineShards(agents, this.clock, this.#store.openFolded), agents, gate.agentId),
      blame: new Blame(),
      gate,
      clock: this.clock,
      logger,
    });
    this.system = systemOf(this.node, () => this.node.destroy());
  }

  async start(): Promise<void> {
    await this.node.open();
    this.node.start();
    await this.clock.settle();
  }

  /** Lets all that is due now happen. Most turns need no promise for that, and then there is none to wait for. */
  settle(): Promise<void> | undefined {
    this.clock.runSoon();
    if (!this.#store.written) return undefined;
    return this.#settleWithGate();
  }

  /** A policy server answers in real time, during which the recording's time must stand still. */
  async #settleWithGate(): Promise<void> {
    const { gate } = this.node;
    await this.clock.settle();
    // A callback stays with the gate until its state is left.
    while (gate.isBusy()) {
      await gate.untilQuiet();
      await this.clock.settle();
    }
    this.#store.written = false;
  }

  /** Moves the clock on. Each timer up to and at that time fires at its own, with all that follows from it. */
  advanceTo(time: number): Promise<void> | undefined {
    if (this.clock.nextAt <= time) return this.clock.advanceTo(time, async () => this.settle());
    this.clock.skipTo(time);
    return undefined;
  }
}

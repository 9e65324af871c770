import type { Agent } from '../../src/agent/define-agent.js';
import type { Clock } from '../../src/base/clock.js';
import type { LaunchShard, ShardLaunch } from '../../src/shard/host/shard-thread.js';
import { createCell, turnIn } from '../../src/shard/turn-cell.js';
import type { OpenFolded } from '../../src/store/store.js';
import { inlineShards } from '../../src/testing/inline-shards.js';
import { MortalClock } from '../../src/testing/mortal-clock.js';
import type { Dice } from './dice.js';
import type { Surroundings } from './process.js';

interface Thread {
  cell: Int32Array;
  die(reason: string): void;
}

/** One version of the agents. Its shards remember their compiled machines from one process to the next. */
export interface Code {
  agents: readonly Agent[];
  launch(launch: ShardLaunch & { cell: Int32Array }): ReturnType<LaunchShard>;
}

export function codeOf(
  agents: readonly Agent[],
  around: Pick<Surroundings, 'clock' | 'fail'> & { disk: { openFolded: OpenFolded } },
): Code {
  const { clock } = around;
  const guarded = (callback: () => void) => (): void => {
    try {
      callback();
    } catch (error) {
      around.fail(error);
    }
  };
  const watched: Clock = {
    now: () => clock.now(),
    random: () => clock.random(),
    soon: (callback) => clock.soon(guarded(callback)),
    after: (delayMs, callback) => clock.after(delayMs, guarded(callback)),
  };
  const launch = inlineShards(agents, watched, around.disk.openFolded, (given) => (given as ShardLaunch & Thread).cell);
  return { agents, launch };
}

/** The shards of one process. Their messages can be late, and they can die. */
export class Threads {
  readonly #alive = new Set<Thread>();

  constructor(
    private readonly around: { dice: Dice; strikes(fault: 'deathAtMessage' | 'delayedMessage'): boolean },
    private readonly clock: Clock,
    private readonly code: Code,
    private readonly mayDie: () => boolean,
  ) {}

  killAny(): void {
    if (this.#alive.size > 0) this.around.dice.pick([...this.#alive]).die('was killed');
  }

  killRunning(): void {
    for (const thread of this.#alive) if (turnIn(thread.cell)) thread.die('exited');
  }

  readonly launch: LaunchShard = (launch) => {
    const { dice, strikes } = this.around;
    const life = new MortalClock(this.clock);
    const cell = createCell();
    /** Delays messages, and keeps their order. */
    const port = <Message>(deliver: (message: Message) => void) => {
      const queue: Message[] = [];
      const flush = (): void => {
        while (life.alive && queue.length > 0) {
          if (this.mayDie() && strikes('deathAtMessage')) thread.die('was killed');
          else deliver(queue.shift()!);
        }
      };
      return (message: Message): void => {
        if (queue.push(message) > 1) return;
        if (strikes('delayedMessage')) life.after(dice.pick([1, 10, 120]), flush);
        else flush();
      };
    };
    const shard = this.code.launch({ ...launch, cell, onMessage: port(launch.onMessage) });
    const destroy = (): Promise<void> => {
      life.die();
      this.#alive.delete(thread);
      return shard.destroy();
    };
    const thread: Thread = {
      cell,
      die: (reason) => {
        const turn = turnIn(cell);
        // Where it is not certain, the turn gets another try before it is blamed.
        const certain = dice.chance(0.5);
        void destroy();
        this.clock.soon(() => launch.onDeath({ reason, turn, certain }));
      },
    };
    this.#alive.add(thread);
    return { post: port(shard.post), destroy };
  };
}

import type { Clock } from '../../base/clock.js';
import { type Deferred, deferred } from '../../base/deferred.js';
import { CallboardError } from '../../base/errors.js';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { type Answer, type CommandRequest, isRead, type ShardCommand } from '../messages.js';
import type { Dispatcher, StreamPoint } from './dispatcher.js';
import type { Death } from './shard-thread.js';
import type { SupervisedShard } from './supervised-shard.js';

export interface RunOptions {
  /** For a read: it waits for nothing, and is answered from the last commit. */
  stale?: boolean | undefined;
  /** For a read: it runs before the events that this process then sends for this key. */
  aheadOf?: string | undefined;
  /** For a read in a cluster: the node that is to run it, whichever has the partition. */
  node?: string | undefined;
}

export interface CommandOptions extends RunOptions, Pick<CommandRequest, 'once'> {
  /** For a change that came through a cluster's input stream: its offset there, and when it was stored. */
  point?: StreamPoint | undefined;
  /** For a read: the lane has every event that arrived up to this time. By default now. */
  time?: number | undefined;
}

interface Unanswered {
  partition: number;
  command: ShardCommand;
  options: CommandOptions;
  answer: Deferred<unknown>;
  /** For a read: how many shards have died outside a turn while it was unanswered. */
  deaths: number;
}

const MAX_READ_DEATHS = 3;
const WAITS = [
  'barrier',
  'result',
  'watch',
  'follow',
  'forgetWaiter',
  'recoverCalls',
  'takeBacklog',
  'awaitPurges',
  'foldPurges',
];

export function settle(waiting: Deferred<unknown> | undefined, answer: Answer): void {
  if ('text' in answer) waiting?.resolve(decodeValue(answer.text));
  else waiting?.reject(new CallboardError(answer.code, answer.message));
}

export function partitionMoved(partition: number): CallboardError {
  return new CallboardError('STOPPED', `partition ${partition} has moved to another node.`);
}

/**
 * Commands to this node's partitions. Each sees every event that was sent before it. A change does so by travelling in
 * the lane behind them. A read names the point in the lane that the shard must reach first.
 */
export class Commands {
  readonly #unanswered = new Map<number, Unanswered>();
  #id = 0;
  #closed: Error | undefined;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly shardOf: (partition: number) => SupervisedShard,
    private readonly clock: Clock,
  ) {}

  run<Result>(partition: number, command: ShardCommand, options: CommandOptions = {}): Promise<Result> {
    if (this.#closed) return Promise.reject(this.#closed);
    if (!this.dispatcher.laneOf[partition]) return Promise.reject(partitionMoved(partition));
    const answer = deferred<unknown>();
    const waiting = { partition, command, options, answer, deaths: 0 };
    const id = ++this.#id;
    if (isRead(command)) this.#sendRead(id, waiting);
    else {
      const text = encodeValue({ id, command, once: options.once } satisfies CommandRequest, 'command');
      this.dispatcher.addCommand(partition, text, options.point);
    }
    this.#unanswered.set(id, waiting);
    return answer.promise as Promise<Result>;
  }

  answer(answers: readonly Answer[]): void {
    for (const answer of answers) {
      settle(this.#unanswered.get(answer.id)?.answer, answer);
      this.#unanswered.delete(answer.id);
    }
  }

  /** Sends unanswered reads to a replacement shard, as no lane keeps them. Refuses one that may be killing shards. */
  repeatReads(partitions: readonly number[], death: Death | undefined): void {
    for (const [id, waiting] of this.#unanswered) {
      const { partition, command, answer } = waiting;
      if (!isRead(command) || !partitions.includes(partition)) continue;
      // A death in a turn is blamed on that turn. A command that only waits does no work, so it is never blamed.
      const waits = WAITS.includes(command.op);
      if (death && !death.turn && !waits && ++waiting.deaths >= MAX_READ_DEATHS) {
        const problem = `the shard of partition ${partition} died ${MAX_READ_DEATHS} times during this read, so it is not tried again`;
        this.#unanswered.delete(id);
        answer.reject(new CallboardError('LIMIT_EXCEEDED', `${problem}. The last one ${death.reason}.`));
      } else this.#sendRead(id, waiting);
    }
  }

  /**
   * Rejects the waiting commands to these partitions, whose store has stalled. Some go on waiting: the gate's commands,
   * `result`, watchers, `keepUnsent`, the barrier of a stopping system, and stale reads, which need no commit.
   */
  refuse(partitions: readonly number[], error: Error): void {
    for (const [id, { partition, command, options, answer }] of this.#unanswered) {
      const patient =
        options.stale ||
        ['stepCall', 'recordCall', 'signalCall', 'recoverCalls', 'keepUnsent'].includes(command.op) ||
        ['result', 'watch', 'follow'].includes(command.op) ||
        (command.op === 'barrier' && !command.waitsForBackoff);
      if (patient || !partitions.includes(partition)) continue;
      this.#unanswered.delete(id);
      answer.reject(error);
    }
  }

  abandon(partition: number, error: Error): void {
    for (const [id, waiting] of this.#unanswered) {
      if (waiting.partition !== partition) continue;
      this.#unanswered.delete(id);
      waiting.answer.reject(error);
    }
  }

  close(error: Error): void {
    this.#closed = error;
    for (const { answer } of this.#unanswered.values()) answer.reject(error);
    this.#unanswered.clear();
  }

  #sendRead(id: number, { partition, command, options }: Unanswered): void {
    const shard = this.shardOf(partition);
    const fresh = options.stale ? undefined : { after: shard.lane.end, time: options.time ?? this.clock.now() };
    shard.post({ type: 'read', read: { id, partition, command, fresh } });
  }
}

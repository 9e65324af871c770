import { type Deferred, deferred } from '../deferred.js';
import { CallboardError } from '../errors.js';
import type { Dispatcher, Streamed } from '../router/dispatcher.js';
import type { Answer, CommandRequest, ShardCommand } from '../shard/messages.js';
import { decodeValue } from '../value/decode-value.js';
import { encodeValue } from '../value/encode-value.js';

/** A command that came through a cluster's input stream. */
export interface StreamedCommand extends Streamed, Pick<CommandRequest, 'once'> {}

interface Unanswered {
  partition: number;
  command: ShardCommand;
  answer: Deferred<unknown>;
}

export function partitionMoved(partition: number): CallboardError {
  return new CallboardError('STOPPED', `partition ${partition} has moved to another node.`);
}

/** Commands to this node's partitions. They travel with the events, and so see every event that was sent before them. */
export class Commands {
  readonly #unanswered = new Map<number, Unanswered>();
  #id = 0;
  #closed: Error | undefined;

  constructor(private readonly dispatcher: Dispatcher) {}

  run<Result>(partition: number, command: ShardCommand, streamed?: StreamedCommand): Promise<Result> {
    if (this.#closed) return Promise.reject(this.#closed);
    if (!this.dispatcher.laneOf[partition]) return Promise.reject(partitionMoved(partition));
    const answer = deferred<unknown>();
    this.#send(++this.#id, { partition, command, answer }, streamed);
    return answer.promise as Promise<Result>;
  }

  answer(answers: readonly Answer[]): void {
    for (const answer of answers) {
      const waiting = this.#unanswered.get(answer.id)?.answer;
      this.#unanswered.delete(answer.id);
      if ('text' in answer) waiting?.resolve(decodeValue(answer.text));
      else waiting?.reject(new CallboardError(answer.code, answer.message));
    }
  }

  /** A barrier, an inspection or a `result` waits in its shard's memory after its entry is committed, so a new shard needs it again. */
  repeatBarriers(partitions: readonly number[]): void {
    for (const [id, waiting] of this.#unanswered) {
      const { op } = waiting.command;
      if ((op === 'barrier' || op === 'inspect' || op === 'result') && partitions.includes(waiting.partition))
        this.#send(id, waiting);
    }
  }

  /** Rejects the program's own commands to these partitions. The gate's steps and a stop go on waiting. */
  refuse(partitions: readonly number[], error: Error): void {
    for (const [id, { partition, command, answer }] of this.#unanswered) {
      const patient =
        ['stepCall', 'signalCall', 'result'].includes(command.op) ||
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

  #send(id: number, waiting: Unanswered, streamed?: StreamedCommand): void {
    const text = encodeValue(
      { id, command: waiting.command, once: streamed?.once } satisfies CommandRequest,
      'command',
    );
    this.#unanswered.set(id, waiting);
    this.dispatcher.addCommand(waiting.partition, text, streamed);
  }
}

import type { Output } from '../../actor/mail.js';
import { RUNTIME_TOKEN } from '../../agent/subjects.js';
import { CallboardError } from '../../base/errors.js';
import { type Logger, throttled } from '../../base/log.js';
import type { OutputBlock } from '../../partition/outbox.js';
import type { Capacity } from '../../router/admission.js';
import type { RunOptions } from '../../shard/host/commands.js';
import type { Lane } from '../../shard/host/lane.js';
import type { SupervisedShard } from '../../shard/host/supervised-shard.js';
import type { ShardCommand } from '../../shard/messages.js';
import { untilIdle } from './idle.js';
import type { Input } from './input.js';
import type { Node } from './node.js';

/** How much a shard may have uncommitted before `send` waits. More would only add latency for other senders. */
const SEND_WINDOW_BYTES = 4 * 2 ** 20;

/** The input of a node that has every partition. An event goes straight to its shard, and is accepted on commit. */
export class LocalInput implements Input {
  readonly partitions: readonly number[];
  readonly #capacities = new Map<Lane, Capacity>();
  readonly #throttled: Logger;

  constructor(protected readonly node: Node) {
    const { program, dispatcher, deps } = node;
    this.partitions = program.partitions;
    this.#throttled = throttled(deps.logger, () => deps.clock.now());
    for (const lane of dispatcher.lanes) {
      this.#capacities.set(lane, {
        hasRoom: () => lane.weight < SEND_WINDOW_BYTES && !lane.congested && !program.broker?.congested,
      });
    }
  }

  checkAccepting(): void {
    for (const { storeError } of this.node.shards) if (storeError) throw storeError;
  }

  capacityFor(output: Output): Capacity {
    const { dispatcher, program } = this.node;
    return this.#capacities.get(dispatcher.laneFor(program.routes.partitionFor(output)))!;
  }

  submit(output: Output): Promise<void> {
    const { node } = this;
    const { opening } = node.program.durables;
    const added = node.dispatcher.addOutput(output);
    // Each shard commits by itself, so a crash could keep the event, and lose a new subscription in another partition.
    const committed = opening ? Promise.all([added, opening]).then(() => {}) : added;
    if (output.kind !== 'event') return committed;
    const published = node.program.broker?.publish([output]);
    return (published ? Promise.all([committed, published]) : committed).then(() => {
      const { subscriptions } = node.program;
      if (subscriptions.publish(output.subject, output.json, output.trace)) return subscriptions.untilRoom();
      return output.kept ? undefined : this.#checkHeard(output.subject);
    });
  }

  run(partition: number, command: ShardCommand, options: RunOptions = {}): Promise<unknown> {
    return this.node.runHere(partition, command, options);
  }

  subscribe(command: ShardCommand): Promise<unknown> {
    return Promise.all(this.partitions.map((partition) => this.run(partition, command)));
  }

  subscribed(subjects: readonly string[]): void {
    this.node.program.durables.subjects.learn(subjects);
  }

  async deliver({ partition, first, outputs }: OutputBlock): Promise<void> {
    const { node } = this;
    const receipts = new Set(
      outputs.map((output, index) => node.dispatcher.addOutput(output, partition, first + index)),
    );
    const events = outputs.filter((output) => output.kind === 'event');
    await Promise.all([...receipts, node.publish(partition, outputs, events)]);
  }

  /** An event is accepted in its lane. Only what an earlier process left in an outbox may still be on its way. */
  catchUp(): Promise<unknown> {
    return this.node.relay.untilRecovered();
  }

  owns(): boolean {
    return true;
  }

  /** Here an event is safe only once committed, so callers that wait for a commit get the store's error. */
  stalled({ lane, partitions }: SupervisedShard, cause: CallboardError): void {
    const advice = 'This call may still take effect if the store recovers. Send an event again with the same id.';
    const error = new CallboardError(cause.code, `${cause.message} ${advice}`, { cause });
    this.node.program.admission.refuse(cause);
    lane.refuse(error);
    this.node.commands.refuse(partitions, error);
  }

  finish(): Promise<void> {
    return untilIdle(this.node, false);
  }

  /** With no subscriber and no NATS, a subject that no agent takes is most likely misspelt. */
  #checkHeard(subject: string): void {
    const { broker, routes } = this.node.program;
    if (broker || subject.startsWith(`${RUNTIME_TOKEN}.`) || routes.of(subject).agents.length > 0) return;
    this.node.ledger.unheard++;
    this.#throttled.warn({ subject }, 'an event was published that no agent and no subscriber hears');
  }
}

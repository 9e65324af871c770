import type { Output } from '../actor/mail.js';
import { CallboardError } from '../errors.js';
import type { InputWriter, RunOptions } from '../node/input.js';
import type { NodeView } from '../node/node-view.js';
import type { Published } from '../node/outside.js';
import type { Program } from '../node/program.js';
import type { Capacity } from '../router/admission.js';
import { ANY_PARTITION } from '../router/routes.js';
import { isRead, type ShardCommand } from '../shard/messages.js';
import { encodeItem, type Item, type RemoteCommand } from './bundle.js';
import { Messenger } from './messenger.js';
import type { ClusterParts } from './parts.js';
import { Postbox } from './postbox.js';
import { RemoteCommands } from './remote-commands.js';
import { Roster } from './roster.js';

/** A call to a partition that has had no owner for this many leases is refused. */
const HOPELESS_LEASES = 8;

/** A process's way to the partitions of a cluster, wherever they run. A node and a client each have one. */
export class StreamWriter implements InputWriter {
  readonly roster: Roster;
  readonly postbox: Postbox;
  readonly messenger: Messenger;
  readonly #remote: RemoteCommands;

  /** `onRead` is given the reads that others send to this process, if it is a node. */
  constructor(
    private readonly program: Program,
    private readonly cluster: ClusterParts,
    onRead?: (read: RemoteCommand, stale: boolean) => void,
  ) {
    const { id, admission, asks } = program;
    this.roster = new Roster(cluster);
    this.postbox = new Postbox(cluster, () => admission.pump());
    this.messenger = new Messenger(cluster, id, (message) => {
      if ('read' in message) onRead?.(message.read, message.stale);
      else if ('answer' in message) this.#remote.answer(message.answer);
      else asks.answer(id, message.result);
    });
    const { postbox, messenger, roster } = this;
    const hopeless = (partition: number) => this.#hopeless(partition);
    this.#remote = new RemoteCommands(cluster, id, { postbox, messenger, roster, hopeless });
  }

  /** Greets the nodes, and gives them a moment to say which partitions they have. A node joins them meanwhile. */
  async open(join?: () => Promise<void>): Promise<void> {
    this.roster.announce({ greets: true });
    await join?.();
    await this.roster.until(() => this.roster.orphans().length === 0, this.cluster.leaseMs / 8);
  }

  capacityFor(): Capacity {
    return this.postbox;
  }

  /** A commit that fails holds nobody up: the stream keeps the event. */
  checkAccepting(): void {}

  submit(output: Output): Promise<void> {
    const { routes, outside, subscriptions } = this.program;
    const item = this.itemOf(output);
    const text = item && encodeItem(item);
    const refusal = text && this.postbox.refusalOf(text);
    if (refusal) return Promise.reject(new CallboardError('LIMIT_EXCEEDED', `the event is too large: ${refusal}`));
    const posted = text ? this.postbox.post(routes.partitionFor(output), text, true) : Promise.resolve();
    if (output.kind !== 'event') return posted;
    return posted
      .then(() => outside?.publish([{ ...output, copy: item !== undefined } satisfies Published], true))
      .then(() =>
        subscriptions.publish(output.subject, output.json, output.trace) ? subscriptions.untilRoom() : undefined,
      );
  }

  run(partition: number, command: ShardCommand, options: RunOptions): Promise<unknown> {
    const run = () => this.#remote.run(partition, command, options);
    const mayGo = (): boolean => !this.roster.orphans().includes(partition) || this.#hopeless(partition) !== undefined;
    // Left in the stream for want of a node, a change would take effect long after its caller was told that it failed.
    return !isRead(command) && !mayGo() ? this.roster.until(mayGo).then(run) : run();
  }

  /** The server stores a stream's messages in order, so an empty bundle is stored after all that it had been sent. */
  flush(): Promise<void> {
    return this.postbox.post(ANY_PARTITION, '', true);
  }

  problems(): string[] {
    const orphans = this.roster.orphans();
    const unowned =
      orphans.length === 0 ? [] : `no node runs ${orphans.length} of the ${this.cluster.partitions} partitions`;
    return [this.postbox.problem ?? [], unowned].flat();
  }

  peers(): NodeView[] {
    return this.roster.peers().map(({ view }) => ({ ...view, self: false }));
  }

  close(): void {
    const error = new CallboardError('STOPPED', 'the system is stopped.');
    this.roster.close();
    this.postbox.close(error);
    this.#remote.close(error);
  }

  /** What goes into the input stream for an output, if an agent may be waiting for it. */
  itemOf(output: Output): Item | undefined {
    if (output.kind === 'answer') return undefined;
    return output.kind === 'event' && this.program.routes.of(output.subject).agents.length === 0 ? undefined : output;
  }

  #hopeless(partition: number): CallboardError | undefined {
    if (this.roster.orphanedMs(partition) < HOPELESS_LEASES * this.cluster.leaseMs) return undefined;
    const why = this.program.problems(this.problems()).join('; ');
    return new CallboardError('NATS_UNAVAILABLE', `no node answers for partition ${partition}: ${why}.`);
  }
}

import type { Output } from '../../actor/mail.js';
import { CallboardError } from '../../base/errors.js';
import { type BundleEntry, encodeBundleEntry } from '../../cluster/bundle.js';
import { BundleWriter } from '../../cluster/bundle-writer.js';
import type { CommandServer } from '../../cluster/command-server.js';
import type { ClusterDeps } from '../../cluster/deps.js';
import { DirectMessages } from '../../cluster/direct-messages.js';
import type { NodeView } from '../../cluster/node-view.js';
import { RemoteCommands } from '../../cluster/remote-commands.js';
import { Roster } from '../../cluster/roster.js';
import type { Capacity } from '../../router/admission.js';
import { ANY_PARTITION } from '../../router/routes.js';
import type { RunOptions } from '../../shard/host/commands.js';
import { isRead, type ShardCommand, skipsInput } from '../../shard/messages.js';
import type { Published } from './broker.js';
import { HeadStarts } from './head-starts.js';
import type { InputWriter } from './input.js';
import type { Program } from './program.js';

/** A command is refused once its partition has had no owner for this many lease periods. */
const HOPELESS_LEASES = 8;

/** Sends events and commands to a cluster's partitions, wherever they run. A node and a client each have one. */
export class StreamWriter implements InputWriter {
  readonly roster: Roster;
  readonly bundles: BundleWriter;
  readonly direct: DirectMessages;
  readonly leases: NonNullable<InputWriter['leases']>;
  /** Answers the reads that others send to this process, if it is a node. */
  protected server: CommandServer | undefined;
  readonly #remote: RemoteCommands;
  readonly #headStarts: HeadStarts;

  constructor(
    private readonly program: Program,
    protected readonly cluster: ClusterDeps,
    readonly uncapture: NonNullable<InputWriter['uncapture']>,
  ) {
    const { id, admission, asks } = program;
    this.#headStarts = new HeadStarts(cluster.clock);
    this.roster = new Roster(cluster, program.releases);
    this.bundles = new BundleWriter(
      cluster,
      () => admission.pump(),
      () => this.roster.peers().length + (this.server ? 1 : 0) <= 1,
    );
    this.direct = new DirectMessages(cluster, id, (message) => {
      if ('read' in message) this.server?.serveRead(message.read, message.stale);
      else if ('answer' in message) this.#remote.answer(message.answer);
      else for (const result of message.results) asks.answer(id, result);
    });
    const { bundles, direct, roster } = this;
    const hopeless = (partition: number) => this.#hopeless(partition);
    this.#remote = new RemoteCommands(cluster, id, { bundles, direct, roster, hopeless });
    this.leases = cluster;
    const { subjects } = program.durables;
    let heardAt = -Infinity;
    subjects.isCurrent = () => cluster.elapsedMs() - heardAt < cluster.leaseMs / 2;
    roster.onSubjects = ({ subscribed, subscribes }) => {
      if (subscribes) subjects.expect(subscribes);
      if (!subscribed) return;
      heardAt = cluster.elapsedMs();
      subjects.learn(subscribed);
    };
  }

  /** Greets the nodes, and gives them a moment to say which partitions they have. A node passes `join` to join them. */
  async open(join?: () => Promise<void>): Promise<void> {
    this.roster.announce({ greets: true });
    await join?.();
    await this.roster.until(() => this.roster.orphans().length === 0, this.cluster.leaseMs / 8);
  }

  async greet(): Promise<void> {
    await this.roster.refresh();
  }

  capacityFor(): Capacity {
    return this.bundles;
  }

  submit(output: Output): Promise<void> {
    if (!this.#headStarts.inUse) return this.#submit(output);
    // The key of a published event need not be that of its actors.
    const key = 'key' in output ? output.key : undefined;
    return this.#headStarts.inOrder(output.kind === 'letter' ? key : undefined, () => this.#submit(output), key);
  }

  #submit(output: Output): Promise<void> {
    const { routes, broker, subscriptions } = this.program;
    const entry = this.entryOf(output);
    const text = entry && encodeBundleEntry(entry);
    const refusal = text && this.bundles.refusalOf(text);
    if (refusal) return Promise.reject(new CallboardError('LIMIT_EXCEEDED', `the event is too large: ${refusal}`));
    const posted = text ? this.bundles.post(routes.partitionFor(output), text, true) : Promise.resolve();
    if (output.kind !== 'event') return posted;
    return posted
      .then(() => broker?.publish([{ ...output, copy: entry !== undefined } satisfies Published]))
      .then(() =>
        subscriptions.publish(output.subject, output.json, output.trace) ? subscriptions.untilRoom() : undefined,
      );
  }

  run(partition: number, command: ShardCommand, options: RunOptions = {}): Promise<unknown> {
    const go = () => this.#run(partition, command, options);
    const unordered = options.stale || skipsInput(command, () => undefined);
    const answer = unordered ? go() : this.#headStarts.inOrder('key' in command ? command.key : undefined, go);
    if (options.aheadOf !== undefined) this.#headStarts.give(options.aheadOf, answer);
    return answer;
  }

  #run(partition: number, command: ShardCommand, options: RunOptions): Promise<unknown> {
    const run = () => this.#remote.run(partition, command, options);
    const mayGo = (): boolean => !this.roster.orphans().includes(partition) || this.#hopeless(partition) !== undefined;
    // Wait for the partition to have an owner. A change that was left in the stream could take effect long after its
    // caller was told that it failed.
    return !isRead(command) && !mayGo() ? this.roster.until(mayGo).then(run) : run();
  }

  subscribe(command: ShardCommand & { op: 'subscribe' }): Promise<unknown> {
    this.roster.announce({ subscribes: command.subject });
    return this.#headStarts.inOrder(undefined, () => this.#remote.postToAll(command));
  }

  /** The server stores messages in order, so once an empty bundle is stored, so is all that it was sent before. */
  flush(): Promise<void> {
    return this.#headStarts.inOrder(undefined, () => this.bundles.post(ANY_PARTITION, '', true));
  }

  /** Resolves when the stream has all that this process has sent. */
  untilSent(): Promise<void> {
    return this.#headStarts.inOrder(undefined, () => this.bundles.publisher.untilEmpty());
  }

  async dropAllStaleCaches(): Promise<unknown> {
    await this.roster.refresh();
    const drop = (node: string) => this.#remote.run(0, { op: 'dropStaleCaches' }, { node, stale: true });
    return Promise.all(this.roster.peers().map(({ view }) => drop(view.id)));
  }

  problems(): string[] {
    const orphans = this.roster.orphans();
    const unowned =
      orphans.length === 0 ? [] : `no node runs ${orphans.length} of the ${this.cluster.partitions} partitions`;
    return [this.bundles.publisher.problem ?? [], unowned].flat();
  }

  peers(): NodeView[] {
    return this.roster.peers().map(({ view }) => ({ ...view, self: false }));
  }

  close(): void {
    const error = new CallboardError('STOPPED', 'the system is stopped.');
    this.roster.close();
    this.bundles.publisher.close(error);
    this.#remote.close(error);
  }

  /** The bundle entry for an output, or `undefined` if no partition receives the output. */
  entryOf(output: Output): BundleEntry | undefined {
    if (output.kind === 'answer' || output.kind === 'audit') return undefined;
    if (output.kind !== 'event' || output.kept) return output;
    return output.natsOnly || this.program.routes.of(output.subject).agents.length === 0 ? undefined : output;
  }

  #hopeless(partition: number): CallboardError | undefined {
    if (this.program.broker?.denial) return this.program.broker.denial;
    if (this.roster.orphanedMs(partition) < HOPELESS_LEASES * this.cluster.leaseMs) return undefined;
    const why = this.program.problems(this.problems()).join('; ');
    return new CallboardError('NATS_UNAVAILABLE', `no node answers for partition ${partition}: ${why}.`);
  }
}

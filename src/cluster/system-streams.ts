import { isDeepStrictEqual } from 'node:util';
import type { StreamInfo, SubjectTransformConfig } from '@nats-io/jetstream';
import type { AgentInfo } from '../agent/release.js';
import { realClock, sleep, uniqueName } from '../base/clock.js';
import { CallboardError } from '../base/errors.js';
import { loadDependency } from '../base/lazy.js';
import type { NatsLink } from '../nats/link.js';
import { NatsStreams } from '../nats/nats-streams.js';
import { isPassing } from '../nats/streams.js';
import { keyedPrefix } from '../router/partition-of.js';
import { STORE_FORMAT } from '../store/store.js';
import { isCaptured, mergePatterns, narrowed, patternsOf, withPatterns } from './capture.js';
import type { ClusterDeps, Layout } from './deps.js';
import { FirstStart, type NewSystem, overtaken } from './first-start.js';
import { shelfReader } from './format-1-dead-letters.js';
import { Names, newIdentity } from './names.js';
import type { JetStreamOptions } from './options.js';
import { Provisioner, SMALL_STREAM_BYTES } from './provision.js';
import { Registry } from './registry.js';
import { limitInput } from './sizes.js';
import { StreamSettings } from './stream-settings.js';
import { settingOf, type Transform } from './transforms.js';
import { upgradeLogs } from './upgrade.js';

const DEFAULT_LEASE_MS = 4000;
const REQUEST_TIMEOUT_MS = 2000;
/** Servers that have just started need some seconds to elect their leaders. */
const START_PATIENCE_MS = 30_000;

/** Repeats the work while it fails with `NATS_UNAVAILABLE`, for up to `START_PATIENCE_MS`. */
export async function patiently<Result>(work: () => Promise<Result>): Promise<Result> {
  for (const deadline = performance.now() + START_PATIENCE_MS; ; await sleep(realClock, 100)) {
    try {
      return await work();
    } catch (error) {
      if (!isPassing(error) || performance.now() > deadline) throw error;
    }
  }
}

/** Finds, creates and upgrades the streams of one system on a JetStream server. */
export class SystemStreams {
  readonly names: Names;
  readonly registry: Registry;
  readonly provisioner: Provisioner;
  /** The least `max_msg_size` of the system's streams. */
  #maxMessageBytes = Infinity;
  #importing = false;

  private constructor(
    readonly streams: NatsStreams,
    name: string,
    private readonly options: JetStreamOptions,
  ) {
    this.names = new Names(name);
    this.registry = new Registry(streams, this.names);
    this.provisioner = new Provisioner(streams, options.replicas);
  }

  static async on(link: NatsLink, name: string, options: JetStreamOptions = {}): Promise<SystemStreams> {
    const { jetstreamManager } = loadDependency<typeof import('@nats-io/jetstream')>('@nats-io/jetstream');
    const { domain } = options;
    const manager = await jetstreamManager(link.connection, {
      checkAPI: false,
      timeout: REQUEST_TIMEOUT_MS,
      ...(domain && { domain }),
    });
    await manager.getAccountInfo().catch(({ name: kind }: Error) => {
      if (kind !== 'JetStreamNotEnabled') return;
      const problem = `JetStream is not enabled on the NATS server at ${link.connection.getServer()}, or not for this account`;
      const advice =
        'Start the server with -js; or, to keep no state and use core NATS, set durable: false (--no-durable).';
      throw new CallboardError('NATS_UNAVAILABLE', `${problem}. ${advice}`);
    });
    return new SystemStreams(new NatsStreams(link, manager), name, options);
  }

  /** The deps of a system that exists. With `withAgents`, an imported one whose agents are not yet known is refused. */
  async find({ withAgents = false } = {}): Promise<ClusterDeps> {
    const { names, registry, provisioner } = this;
    const layout = await patiently(() => this.#readLayout());
    if (layout && (registry.leading || !withAgents)) {
      this.#noteSize(await patiently(() => provisioner.find(layout.inputStream)));
      return this.depsOf(layout);
    }
    const advice = 'Start a node first, or give the name that it has.';
    throw new CallboardError('NOT_FOUND', `no system named "${names.system}" has run on this NATS server. ${advice}`);
  }

  /** The deps of the system. Creates its streams on the first start, and upgrades them if their format is old. */
  async establish(agents: readonly AgentInfo[], wanted: number | undefined): Promise<ClusterDeps> {
    const { names, registry, provisioner } = this;
    const { inputStream } = this.options;
    const patterns = patternsOf(agents, names.system);
    const layout = (await patiently(() => this.#readLayout())) ?? (await this.#found(patterns, wanted));
    const differs = (problem: string): CallboardError =>
      new CallboardError('STORE_INCOMPATIBLE', `the system "${names.system}" ${problem}`);
    if (layout.partitions !== (wanted ?? layout.partitions))
      throw differs(`has ${layout.partitions} partitions, not ${wanted}. Leave \`partitions\` out.`);
    if (layout.inputStream !== (inputStream ?? layout.inputStream))
      throw differs(
        `reads the stream ${layout.inputStream}, not ${inputStream}. Leave \`inputStream\` (--input-stream) out.`,
      );
    await this.checkAgents(agents);
    const input = await this.#check(layout, patterns);
    await patiently(() => (registry.format === STORE_FORMAT ? this.#address(layout) : this.#upgrade(layout)));
    if (!layout.bound) await limitInput(provisioner, names, input);
    return this.depsOf(registry.layout!);
  }

  /** Throws if a node with these agents would be refused, by a system that has been found. It changes nothing. */
  async checkAgents(agents: readonly AgentInfo[]): Promise<void> {
    const { inputStream } = this.registry.layout!;
    const { config } = await patiently(() => this.provisioner.require(inputStream));
    this.registry.checkKeys(agents);
    withPatterns(inputStream, config.subjects ?? [], patternsOf(agents, this.names.system));
  }

  /** Creates the streams for an import, and bars nodes from them. The agents' subjects are not captured yet. */
  async prepareImport(agents: readonly AgentInfo[], partitions: number): Promise<Layout> {
    const { names, registry, provisioner } = this;
    const taken = (stream: string): CallboardError =>
      new CallboardError(
        'CONFLICT',
        `the stream ${stream} is not empty. Import under another name, or first remove the streams ${names.stream('*')}.`,
      );
    const own = [names.meta, names.shelves, ...names.logs(partitions)].map(({ stream }) => stream);
    for (const stream of [...own, names.stream('INPUT')])
      if ((await patiently(() => provisioner.find(stream)))?.state.last_seq) throw taken(stream);
    const patterns = patternsOf(agents, names.system);
    const id = uniqueName(realClock);
    const layout = await this.#begin({ partitions, patterns, imported: true }, (start) =>
      start.attempt(async () => {
        if (!(await registry.beginImport(id))) throw taken(names.meta.stream);
      }),
    );
    this.#importing = true;
    this.#noteSize(await patiently(() => provisioner.require(layout.inputStream)));
    await patiently(() => this.#address(layout));
    return layout;
  }

  /** Makes the input stream take these agents' subjects. Resolves to whether it had to be changed. */
  capture(agents: readonly AgentInfo[], layout = this.registry.layout!): Promise<boolean> {
    const { names, provisioner } = this;
    const patterns = patternsOf(agents, names.system);
    return patiently(async () => {
      if (!this.#importing) return this.#capture(patterns, layout);
      if (!layout.bound) await limitInput(provisioner, names, await provisioner.require(layout.inputStream));
      // If a backup's patterns overlap in part, the system that it was made of captured a subject that covers them.
      return this.#capture(mergePatterns(patterns), layout);
    });
  }

  /** Takes from the system's own input stream what none of these agents needs. Resolves to whether there was any. */
  async uncapture(agentsToKeep: readonly AgentInfo[]): Promise<boolean> {
    const { system } = this.names;
    const { inputStream: stream, bound } = this.registry.layout!;
    if (bound) return false;
    const patterns = patternsOf(agentsToKeep, system);
    const needed = (subject: string): string[] =>
      subject.startsWith(`${system}.`) ? [subject] : narrowed(subject, patterns);
    return patiently(() => this.provisioner.setSubjects(stream, (present) => present.flatMap(needed)));
  }

  /**
   * Has the system's own input stream add the partition to the subjects of one of these: the one that it has, or else the
   * first. Resolves to whether the stream is one that can.
   */
  async transform(choices: readonly Transform[]): Promise<boolean> {
    const { streams, names, provisioner } = this;
    const { inputStream: stream, bound, partitions } = this.registry.layout!;
    if (bound || !streams.filtersSafely) return false;
    const settings = choices.map((choice) => settingOf(choice, names.system, partitions));
    return patiently(async () => {
      const { subject_transform: present, republish } = (await provisioner.require(stream)).config;
      // Whoever made the stream beforehand may count on the subjects that it stores.
      if (present ? !present.dest.startsWith(keyedPrefix(names.system)) : republish) return false;
      const wanted = settings.find((setting) => isDeepStrictEqual(setting, present)) ?? settings[0];
      if (!isDeepStrictEqual(wanted, present))
        await provisioner.update(stream, { subject_transform: wanted as SubjectTransformConfig });
      return true;
    });
  }

  async #readLayout(): Promise<Layout | undefined> {
    const { streams, names, registry, provisioner } = this;
    if (!(await provisioner.find(names.meta.stream))) return undefined;
    await registry.refresh().catch(async (error) => {
      // A node whose first start has failed may just have removed the stream.
      const meta = await provisioner.find(names.meta.stream);
      if (!meta) return;
      new StreamSettings(streams, names, false).checkMeta(meta.config);
      throw error;
    });
    return registry.layout;
  }

  /** The first start of a node. Resolves to the layout that counts, which may be another node's. */
  async #found(patterns: readonly string[], partitions: number | undefined): Promise<Layout> {
    const { registry, provisioner } = this;
    const layout = await this.#begin({ partitions, patterns }, async (start) => {
      if (!(await this.#readLayout())) await start.attempt((proposed) => registry.propose(proposed));
      // When nodes create the meta stream at the same moment, an entry that the server acknowledged may not be in it.
      if (!registry.layout) throw overtaken();
      return registry.layout;
    });
    if (provisioner.made.has(layout.inputStream)) this.#logCaptured(layout.inputStream, mergePatterns(patterns));
    return layout;
  }

  async #begin(
    system: Omit<NewSystem, 'inputStream'>,
    attempt: (start: FirstStart) => Promise<Layout>,
  ): Promise<Layout> {
    const { streams, names, provisioner } = this;
    const { inputStream = names.stream('INPUT') } = this.options;
    const start = new FirstStart(provisioner, names, new StreamSettings(streams, names, true), {
      ...system,
      inputStream,
    });
    try {
      const layout = await patiently(() => attempt(start));
      await start.finish(layout);
      return layout;
    } catch (error) {
      await start.undo();
      throw error;
    }
  }

  /** Throws, before anything is changed, if these agents cannot run on the streams. Resolves to the input stream. */
  async #check({ inputStream, bound, partitions }: Layout, patterns: readonly string[]): Promise<StreamInfo> {
    const { streams, names, provisioner } = this;
    const settings = new StreamSettings(streams, names, false);
    const read = (stream: string): Promise<StreamInfo> => patiently(() => provisioner.require(stream));
    const [input, meta, logs] = await Promise.all([
      read(inputStream),
      read(names.meta.stream),
      Promise.all(names.logs(partitions).map(({ stream }) => read(stream))),
    ]);
    settings.checkMeta(meta.config);
    settings.checkInput(input.config, bound, patterns);
    for (const [partition, log] of logs.entries()) settings.checkLog(log.config, partition);
    provisioner.follow((bound ? meta : input).config);
    for (const info of [input, ...logs]) this.#noteSize(info);
    return input;
  }

  #noteSize(info: StreamInfo | undefined): void {
    const size = info?.config.max_msg_size ?? 0;
    if (size > 0) this.#maxMessageBytes = Math.min(this.#maxMessageBytes, size);
  }

  /** Gives each stream its subjects with the system's identity. It may have been made beforehand, or by format 1. */
  async #address(layout: Layout, optional = [this.names.as(layout.identity).markers]): Promise<void> {
    const { names, provisioner } = this;
    names.identity = layout.identity;
    await provisioner.moveTo(names.meta);
    await Promise.all([
      ...names.logs(layout.partitions).map((log) => provisioner.moveTo(log)),
      ...optional.map(async (address) => {
        const found = await provisioner.find(address.stream);
        if (found) await provisioner.moveTo(address);
        // A node that died in `measureRoom` has left a great deal reserved.
        if (address.stream === names.markers.stream && found && found.config.max_bytes > SMALL_STREAM_BYTES)
          await provisioner.update(address.stream, { max_bytes: SMALL_STREAM_BYTES });
      }),
      this.#capture([], layout),
    ]);
  }

  async #capture(patterns: readonly string[], { inputStream, partitions }: Layout): Promise<boolean> {
    const { names } = this;
    const own = names.inputs(partitions);
    const added = new Set<string>();
    const changed = await this.provisioner.setSubjects(inputStream, (present) => {
      // A subject for bundles that lacks this system's identity would capture those of another site.
      const kept = present.filter((subject) => !subject.startsWith(names.mailPrefix) || own.includes(subject));
      const subjects = withPatterns(inputStream, kept, [...patterns, ...own]);
      for (const subject of subjects) if (!own.includes(subject) && !isCaptured(subject, kept)) added.add(subject);
      return subjects;
    });
    this.#logCaptured(inputStream, [...added]);
    return changed;
  }

  #logCaptured(stream: string, subjects: readonly string[]): void {
    const message = 'the input stream now captures these subjects, and answers every request on them';
    if (subjects.length > 0) this.streams.link.logger.info({ stream, subjects }, message);
  }

  /**
   * Release 0.1.0 reads the format only from the first layout entry, which cannot be changed. What keeps it from starting
   * is that the meta stream's subject now has an identity. If the old subjects are put back, the logs still refuse it.
   */
  async #upgrade(layout: Layout): Promise<void> {
    const { streams, names, registry, provisioner } = this;
    await upgradeLogs(this.depsOf(layout), async () => {
      await registry.refresh();
      if (registry.layout!.identity === undefined) {
        const { subjects } = (await provisioner.require(names.meta.stream)).config;
        const identity = names.identityIn(subjects) ?? newIdentity();
        names.identity = identity;
        await provisioner.moveTo(names.meta);
        await registry.proposeIdentity(identity);
      }
      const upgraded = names.as(registry.layout!.identity);
      await this.#address(registry.layout!, [upgraded.markers, upgraded.shelves]);
    });
    await registry.finishUpgrade((await streams.span(layout.inputStream)).last);
    streams.link.logger.info({ format: STORE_FORMAT }, 'upgraded the stored format');
  }

  depsOf(layout: Layout): ClusterDeps {
    const { streams, names } = this;
    const { leaseMs = DEFAULT_LEASE_MS } = this.options;
    const { link, manager } = streams;
    names.identity = layout.identity;
    names.formerUntil = this.registry.formerUntil;
    return {
      ...layout,
      streams: this.#maxMessageBytes === Infinity ? streams : new NatsStreams(link, manager, this.#maxMessageBytes),
      readShelf: shelfReader(streams, names),
      bus: link,
      names,
      clock: realClock,
      elapsedMs: () => performance.now(),
      leaseMs,
      logger: link.logger,
    };
  }
}

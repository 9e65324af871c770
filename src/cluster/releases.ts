import { isDeepStrictEqual } from 'node:util';
import type { EarlierAct } from '../actor/audit-record.js';
import { type Gap, gapsOf } from '../agent/gaps.js';
import { nameOfRelease, type Release, sameKey } from '../agent/release.js';
import { CallboardError } from '../base/errors.js';
import { custom } from '../base/settings.js';
import { type KnownRelease, leaderOf, type ReleaseEntry, releasesIn } from './release-history.js';

export const SHARE_RULE = custom(
  (share) => typeof share === 'number' && share > 0 && share <= 1,
  'a number above 0, up to 1',
);

/** Where a system's release entries are stored: in its meta stream, in its embedded store, or in memory. */
export interface ReleaseLog {
  /** As of the last `refresh` or `add`, oldest first. */
  readonly releaseEntries: readonly ReleaseEntry[];
  refresh(): Promise<void>;
  add(entry: ReleaseEntry): Promise<void>;
}

/** A log that only this process writes. `save` is given all the entries after each change. */
export function ownLog(entries: ReleaseEntry[] = [], save?: (entries: ReleaseEntry[]) => Promise<void>): ReleaseLog {
  return {
    releaseEntries: entries,
    async refresh() {},
    async add(entry) {
      entries.push(entry);
      await save?.(entries);
    },
  };
}

/** What a process knows of its system's releases, from the point of view of the code that it runs. */
export class Releases {
  all: KnownRelease[] = [];
  gaps: readonly Gap[] = [];
  /** Called when `gaps` has changed. `lost` says that one is gone, because its release was retired. */
  readonly onGaps = new Set<(lost: boolean) => void>();
  /** Called after those, whenever `all` may have changed. */
  readonly onUpdate = new Set<() => void>();
  /** The releases that were announced in the input stream, and that the log has not been asked about since. */
  #announced: Release[] = [];
  #refreshing: Promise<void> | undefined;

  constructor(
    readonly own: Release,
    private readonly log: ReleaseLog = ownLog(),
  ) {
    this.#update();
  }

  /** How many entries it has read. A process that hears of a higher number refreshes. */
  get known(): number {
    return this.log.releaseEntries.length;
  }

  /** What operators have done, oldest first. An act is stored in the entry that it made, so that it needs no node. */
  get acts(): EarlierAct[] {
    return this.log.releaseEntries.flatMap((entry) => ('act' in entry && entry.act) || []);
  }

  find(id: string): KnownRelease | undefined {
    return this.all.find((release) => release.id === id);
  }

  /** Records that this code has had all the partitions, so that a rollback knows where to go. */
  async noteRan(): Promise<void> {
    const last = Math.max(...this.all.map(({ ranAt }) => ranAt));
    const own = this.find(this.own.id);
    if (own && (last < 0 || own.ranAt !== last)) await this.add({ ran: this.own.id });
  }

  async add(entry: ReleaseEntry): Promise<void> {
    await this.log.add(entry);
    this.#update();
  }

  /** Resolves when it has every entry that was stored before the call. */
  async refresh(): Promise<void> {
    await this.#refreshing?.catch(() => {});
    const announced = this.#announced;
    this.#refreshing ??= this.log
      .refresh()
      .then(() => {
        this.#announced = this.#announced.filter((release) => !announced.includes(release));
        this.#update();
      })
      .finally(() => {
        this.#refreshing = undefined;
      });
    return this.#refreshing;
  }

  /** Takes in a release at once. `known` is how many entries the log had with it, so an old notice is ignored. */
  learn(release: Release, known: number): void {
    if (known <= this.known || this.find(release.id)) return;
    this.#announced = [...this.#announced, release];
    this.#update();
  }

  #update(): void {
    this.all = releasesIn([...this.log.releaseEntries, ...this.#announced]);
    this.#updateGaps();
    for (const listener of this.onUpdate) listener();
  }

  #updateGaps(): void {
    const [before, gaps] = [this.gaps, gapsOf(this.own, this.all)];
    if (isDeepStrictEqual(gaps, before)) return;
    this.gaps = gaps;
    const remains = ({ agent, kind, name, later }: Gap): boolean =>
      gaps.some((gap) => gap.agent === agent && gap.kind === kind && gap.name === name && gap.later >= later);
    for (const listener of this.onGaps) listener(!before.every(remains));
  }
}

/** For a system of one node. Whatever code it starts with leads, and has all the partitions. */
export async function aloneWith(release: Release, log: ReleaseLog, at: number): Promise<Releases> {
  const releases = new Releases(release, log);
  if (!releases.find(release.id)) await releases.add({ ...release, at });
  if (leaderOf(releases.all)!.id !== release.id) await releases.add({ lead: release.id });
  await releases.noteRan();
  return releases;
}

/** Throws if two releases cannot share the partitions, because each would give some events to the other's. */
export function checkCanShare(release: Release, other: Release | undefined): void {
  const differs = release.agents.find((mine) =>
    other?.agents.some((theirs) => theirs.name === mine.name && !sameKey(mine, theirs)),
  );
  if (!differs) return;
  const problem = `agent "${differs.name}" has another \`key\` than in release ${nameOfRelease(other!)}`;
  throw new CallboardError('INVALID_OPTION', `${problem}, so the two cannot share the partitions. Give no \`share\`.`);
}

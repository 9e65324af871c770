import type { StoredPosition } from './chart.js';
import { configure, findIllegal } from './configuration.js';
import { type Machine, type Snapshot, type StateNode, statesOf } from './internals.js';
import { MAX_CACHE_ENTRIES } from './limits.js';
import { ChartPosition } from './position.js';
import { type Site, stateSite, unsupported } from './refusals.js';
import { fromStored, pathOf } from './stored-position.js';

/** The positions of one machine that are in use, within a limit that covers all that is cached on them. */
export class Positions<Route = unknown> {
  readonly #site: Site;
  readonly #machine: Machine;
  readonly #base: Snapshot;
  readonly #byId: Map<string, StateNode>;
  readonly #byPath: Map<string, StateNode>;
  readonly #byStored = new Map<string, ChartPosition<Route>>();
  readonly #byTopLevelKey = new Map<string, ChartPosition<Route>>();
  readonly #bySnapshot = new Map<string, ChartPosition<Route>>();
  #entries = 0;

  constructor(site: Site, machine: Machine) {
    const nodes = statesOf(machine.root);
    this.#site = site;
    this.#machine = machine;
    this.#base = machine.resolveState({ value: {} });
    this.#byId = new Map(nodes.map((node) => [node.id, node]));
    this.#byPath = new Map(nodes.map((node) => [pathOf(node), node]));
  }

  /** The position of a snapshot of this machine, or of a copy of it. */
  of(snapshot: Snapshot): ChartPosition<Route> {
    let key = '';
    for (const node of snapshot._nodes) key += `${node.order},`;
    for (const id in snapshot.historyValue) {
      key += `;${this.#byId.get(id)!.order}:`;
      for (const node of snapshot.historyValue[id]!) key += `${node.order},`;
    }
    return this.#bySnapshot.get(key) ?? this.#remember(this.#bySnapshot, key, this.#read(snapshot));
  }

  restore(stored: StoredPosition): ChartPosition<Route> {
    const { value, history, order } = stored;
    const flat = typeof value === 'string' && history === undefined;
    const cache = flat ? this.#byTopLevelKey : this.#byStored;
    const key = flat ? value : JSON.stringify({ value, history, order });
    const cached = cache.get(key);
    if (cached) return cached;
    const configuration = fromStored(stored, this.#byPath, this.#machine.root);
    return this.#remember(cache, key, new ChartPosition(configuration, this.#base));
  }

  /** The position to cache things on: this one, unless it was forgotten and an equal one has taken its place. */
  current(position: ChartPosition<Route>): ChartPosition<Route> {
    const known = this.#byStored.get(position.stored);
    if (known) return known;
    this.charge();
    this.#byStored.set(position.stored, position);
    return position;
  }

  /** Counts one more cached thing. Forgetting everything at once keeps the cost of eviction off the fast path. */
  charge(): void {
    if (++this.#entries <= MAX_CACHE_ENTRIES) return;
    for (const position of this.#byStored.values()) position.forget();
    this.#byStored.clear();
    this.#byTopLevelKey.clear();
    this.#bySnapshot.clear();
    this.#entries = 1;
  }

  #remember(cache: Map<string, ChartPosition<Route>>, key: string, fresh: ChartPosition<Route>): ChartPosition<Route> {
    this.charge();
    const position = this.current(fresh);
    cache.set(key, position);
    return position;
  }

  #read(snapshot: Snapshot): ChartPosition<Route> {
    const own = (nodes: readonly StateNode[]) => nodes.map((node) => this.#byId.get(node.id)!);
    const nodes = own(snapshot._nodes);
    const illegal = findIllegal(nodes);
    if (illegal) {
      throw unsupported(
        stateSite(this.#site, illegal),
        'was left by a transition with an impossible set of active states inside or around it',
        'Give a transition at most one target in each region, and target a history state only from outside its parent',
      );
    }
    const history = Object.entries(snapshot.historyValue).map(
      ([id, states]) => [this.#byId.get(id)!, own(states)] as const,
    );
    return new ChartPosition(configure(nodes, history), this.#base);
  }
}

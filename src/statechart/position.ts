import type { StateValue } from 'xstate';
import type { Position } from './chart.js';
import { type Configuration, entryOrder, isComplete, redirects, stateValue } from './configuration.js';
import { matchesDescriptor } from './descriptor.js';
import { descriptorsOf } from './event-types.js';
import type { Snapshot } from './internals.js';
import { toStored } from './stored-position.js';
import { handledAfter, handledInRegion } from './waiting-region.js';

/** A position, with room for what a path works out about it. `Route` is the compiled path's table entry. */
export class ChartPosition<Route = unknown> implements Position {
  readonly value: StateValue;
  readonly done: boolean;
  readonly stored: string;
  readonly tags: readonly string[];
  readonly afters: Position['afters'];
  readonly invokes: Position['invokes'];
  readonly descriptors: readonly string[];
  readonly configuration: Configuration;
  readonly hasEventless: boolean;
  readonly redirects: boolean;
  readonly routes = new Map<string, Route>();
  eventlessRoute: Route | undefined = undefined;
  readonly #base: Snapshot;
  #template: Snapshot | undefined;
  #handledAfter: Map<string, (type: string) => boolean> | undefined;

  /** `base` is any snapshot of the machine, for its methods. */
  constructor(configuration: Configuration, base: Snapshot) {
    const { nodes } = configuration;
    const active = new Set(nodes);
    this.value = stateValue(nodes[0]!, active);
    // A parallel state with no regions is complete, yet XState only finishes on entering a final state.
    this.done = isComplete(nodes[0]!, active) && nodes.some((node) => node.type === 'final');
    this.stored = JSON.stringify(toStored(this.value, configuration));
    this.tags = [...new Set(nodes.flatMap((node) => node.tags))];
    this.afters = nodes.flatMap((node) => {
      const delays = new Map(node.after.map(({ eventType, delay }) => [eventType, delay]));
      return [...delays].map(([id, delay]) => ({ id, stateId: node.id, delay }));
    });
    this.invokes = nodes.flatMap((node) =>
      node.invoked.map(({ id, src, systemId, onSnapshot }) => ({
        id,
        src,
        stateId: node.id,
        systemId: systemId || undefined,
        syncSnapshot: Boolean(onSnapshot),
      })),
    );
    this.descriptors = descriptorsOf(nodes);
    this.configuration = configuration;
    this.hasEventless = configuration.eventless.length > 0;
    this.redirects = nodes.some(redirects);
    this.#base = base;
  }

  handles(type: string): boolean {
    for (const descriptor of this.descriptors) if (matchesDescriptor(type, descriptor)) return true;
    return false;
  }

  doneState(): string | undefined {
    const { nodes } = this.configuration;
    const active = new Set(nodes);
    return nodes.find((node) => {
      const onDone = isComplete(node, active) ? node.transitions.get(`xstate.done.state.${node.id}`) : undefined;
      return onDone?.some(({ guard, target }) => !guard && target?.length);
    })?.id;
  }

  handledInRegion(invokeId: string, type: string): boolean {
    return handledInRegion(this.configuration.nodes, invokeId)(type);
  }

  handledAfter(invokeId: string, type: string): boolean {
    this.#handledAfter ??= new Map();
    const test = this.#handledAfter.get(invokeId) ?? handledAfter(this.configuration.nodes, invokeId);
    this.#handledAfter.set(invokeId, test);
    return test(type);
  }

  /** The XState snapshot of an actor that is here, but for its context and its children. */
  template(): Snapshot {
    const { configuration } = this;
    this.#template ??= {
      ...this.#base,
      status: this.done ? 'done' : 'active',
      value: this.value,
      _nodes: entryOrder(configuration),
      tags: new Set(this.tags),
      historyValue: Object.fromEntries([...configuration.history].map(([node, states]) => [node.id, states])),
    };
    return this.#template;
  }

  /** Drops the links to other positions, so that an actor that rests here keeps no others alive. */
  forget(): void {
    this.routes.clear();
    this.eventlessRoute = undefined;
    this.#template = undefined;
  }
}

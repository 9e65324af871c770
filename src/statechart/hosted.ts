// Runs XState's own promise, callback and observable logics outside a turn, with a stand-in for the actor around them.
import { type AnyActorLogic, createActor } from 'xstate';
import { CallboardError } from '../base/errors.js';
import { REF, type RefAddress, refAsJson } from '../event/actor-ref.js';
import type { ChartEvent, StoredPosition } from './chart.js';
import type { OtherLogic } from './logic.js';
import type { ChartPosition } from './position.js';
import { ROOT } from './tree.js';

/** Where a running logic's doings go. `to` is a member's number, or a `systemId`. */
export interface Outlet {
  send(to: number | string, event: ChartEvent): void;
  emit(event: ChartEvent): void;
  next(value: unknown): void;
  listen(receiver: (event: ChartEvent) => void, findRef: (...address: RefAddress) => unknown): void;
}

export interface Hosting {
  outlet: Outlet;
  /** The key of its actor, which is the root's id. */
  key: string;
  members: [self: RefAddress, parent: RefAddress];
  signal: AbortSignal;
  /** The parent's state when the call was made, for a logic that `readsParent`. */
  parentState(findRef: (...address: RefAddress) => unknown): { position: StoredPosition; context: unknown } | undefined;
  /** The members that had a `systemId` at the last commit, for a logic that `readsSystem`. */
  systemIds(): ReadonlyMap<string, RefAddress> | undefined;
  /** The input, with its actor references made by `findRef`. */
  input(findRef: (...address: RefAddress) => unknown): unknown;
}

const cannot = (name: string) => (): never => {
  const problem = `a promise or a callback calls \`${name}\` of a machine, which has gone on in another thread`;
  throw new CallboardError('UNSUPPORTED_MACHINE', `${problem}. Give it what it needs as \`input\`, or send it events.`);
};

/** A member of the actor's tree as a running logic sees it: something to send to. */
class Remote {
  readonly ref = this;
  getSnapshot: () => unknown = cannot('getSnapshot');
  logic: object | undefined;
  readonly subscribe = cannot('subscribe');
  readonly on = cannot('on');

  constructor(
    readonly id: string,
    readonly number: number | undefined,
    readonly send: (event: ChartEvent) => void,
  ) {}

  get [REF](): RefAddress | undefined {
    return this.number === undefined ? undefined : [this.number, this.id];
  }

  toJSON(): object {
    return refAsJson(this.id);
  }
}

/** The parent can be looked at until `started` is called: in XState it cannot have changed before then either. */
function surroundings(logic: OtherLogic, { outlet, key, members, parentState, systemIds }: Hosting) {
  const refs = new Map<number, Remote>();
  const findRef = (number: number, id: string): Remote => {
    const ref =
      refs.get(number) ?? new Remote(number === ROOT ? key : id, number, (event) => outlet.send(number, event));
    refs.set(number, ref);
    return ref;
  };
  const parent = findRef(...members[1]);
  const later = parent.getSnapshot;
  let starting = true;
  parent.logic = logic.parent.source;
  parent.getSnapshot = () => {
    const state = starting ? parentState(findRef) : undefined;
    return state
      ? { ...(logic.parent.restore(state.position) as ChartPosition).template(), context: state.context }
      : later();
  };
  const started = (): void => {
    starting = false;
  };
  const system = {
    get(systemId: string): Remote | undefined {
      const known = systemIds();
      // Out of sight in a helper, it was not told of them. What it sends to one that does not exist is dropped.
      if (known === undefined) return new Remote(systemId, undefined, (event) => outlet.send(systemId, event));
      return known.has(systemId) ? findRef(...known.get(systemId)!) : undefined;
    },
    _relay(_from: unknown, to: Remote | { _send(event: ChartEvent): void }, event: ChartEvent): void {
      if (to instanceof Remote) to.send(event);
      else to._send(event);
    },
  };
  return { findRef, system, parent, started };
}

interface PromiseLogic {
  config(args: object): unknown;
}

/** It is not made an XState actor, which would drop a result that comes after a cancellation. The audit trail needs that. */
export function runPromise(logic: OtherLogic, hosting: Hosting): unknown {
  const { findRef, system, parent, started } = surroundings(logic, hosting);
  const { signal, outlet } = hosting;
  const input = hosting.input(findRef);
  const getSnapshot = () => ({ status: signal.aborted ? 'stopped' : 'active', input });
  const [number, id] = hosting.members[0];
  const self = Object.assign(new Remote(id, number, () => {}), { _parent: parent, system, getSnapshot });
  const emit = (event: ChartEvent): void => outlet.emit(event);
  const running = (logic.source as PromiseLogic).config({ input, signal, self, system, emit });
  started();
  return running;
}

const ignore = (): void => {};

/** Settles when the logic ends by itself, or is stopped by the signal. */
export function runLasting(logic: OtherLogic, hosting: Hosting): Promise<unknown> {
  const { findRef, system, parent, started } = surroundings(logic, hosting);
  const { signal, outlet, members } = hosting;
  const [, id] = members[0];
  const own = [`xstate.done.actor.${id}`, `xstate.error.actor.${id}`];
  const inert = {
    _register: ignore,
    _unregister: ignore,
    _sendInspectionEvent: ignore,
    scheduler: { cancelAll: ignore },
  };
  // Its end reaches the machine as the call's result.
  const send = (event: ChartEvent): void => void (own.includes(event?.type) || parent.send(event));
  const around = Object.assign(new Remote(parent.id, parent.number, send), {
    logic: parent.logic,
    getSnapshot: parent.getSnapshot,
    system: { ...system, ...inert, _bookId: () => id },
  });
  const actor = createActor(logic.source as AnyActorLogic, {
    id,
    input: hosting.input(findRef),
    parent: around as never,
  });
  Object.defineProperty(actor, REF, { value: members[0] });
  return new Promise((resolve, reject) => {
    let latest = actor.getSnapshot();
    actor.on('*', (event) => outlet.emit(event));
    actor.subscribe({
      next(snapshot) {
        if (snapshot !== latest && snapshot.status === 'active' && 'context' in snapshot) outlet.next(snapshot.context);
        latest = snapshot;
      },
      error: reject,
      complete: () => resolve(actor.getSnapshot().output),
    });
    signal.addEventListener('abort', () => (actor as unknown as { _stop(): void })._stop());
    actor.start();
    started();
    outlet.listen((event) => actor.send(event), findRef);
  });
}

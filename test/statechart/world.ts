// Calls that do nothing until the test tells them to, so that XState and a system can be told the same.
import { fromCallback, fromEventObservable, fromObservable, fromPromise } from 'xstate';
import { EVENT_TYPES, pick } from './machine-spec.js';

export interface Running {
  kind: 'tool' | 'promise' | 'callback' | 'observable' | 'events';
  /** For a tool or a promise: the virtual time that it takes. */
  takesMs?: number;
  /** Makes it send something, or even end if it is an observable. Returns what it did. */
  poke(n: number): string;
  /** Ends a tool or a promise. Returns what it did. */
  finish?(): string;
  crash?(): void;
}

export class World {
  /** By the `name` of their input. */
  readonly running = new Map<string, Running>();
  /** What each callback has received, in all of its runs. */
  readonly received = new Map<string, unknown[]>();

  #seenRunning: string[] = [];

  /** A call that starts and stops between two views is left out. In a system, one turn may do both, and it never runs. */
  view() {
    const running = [...this.running.keys()].sort();
    const seen = [...new Set([...this.#seenRunning, ...running])];
    this.#seenRunning = running;
    return { running, received: seen.map((name) => [name, this.received.get(name)]) };
  }

  /** The body of an idempotent tool, which can do nothing but return. */
  readonly runTool = ({ name, seed }: any, { signal }: { signal: AbortSignal }) =>
    new Promise((resolve) => {
      const end = this.#add(name, {
        kind: 'tool',
        takesMs: 7 + (seed % 300),
        poke: () => 'nothing',
        finish() {
          end();
          resolve(seed);
          return 'tool returns';
        },
      });
      signal.addEventListener('abort', end);
    });

  readonly logics = {
    promise: fromPromise(({ input: { name, seed, parent }, self, signal, emit }: any) => {
      const event = (n: number) => ({ type: pick(EVENT_TYPES, n), n });
      return new Promise((resolve, reject) => {
        const end = this.#add(name, {
          kind: 'promise',
          takesMs: seed % 4 === 0 ? 0 : seed % 90,
          poke(n) {
            if (n % 3 === 0) emit({ type: 'progress', n });
            else (n % 2 ? parent : self._parent).send(event(n));
            return n % 3 === 0 ? 'promise emits' : 'promise sends to its parent';
          },
          finish() {
            end();
            if (seed % 3 === 0) reject(new Error('rejected on purpose'));
            else resolve(seed);
            return seed % 3 === 0 ? 'promise rejects' : 'promise resolves';
          },
          crash() {
            end();
            reject(new Error('it may or may not have acted'));
          },
        });
        signal.addEventListener('abort', end);
      });
    }),

    callback: fromCallback(({ input: { name, sibling }, self, sendBack, receive, emit }: any) => {
      receive(({ type, n, from }: any) =>
        this.received.set(name, [...(this.received.get(name) ?? []), [type, n, from]]),
      );
      return this.#add(name, {
        kind: 'callback',
        poke(n) {
          const event = { type: pick(EVENT_TYPES, n), n, from: self };
          if (n % 7 === 0) emit({ type: 'reading', n });
          else if (n % 3 === 0 && sibling) sibling.send(event);
          else sendBack(event);
          return 'callback sends';
        },
      });
    }),

    observable: fromObservable(({ input }: any) => this.#source(input.name, 'observable', (n) => n)),
    events: fromEventObservable(({ input }: any) =>
      this.#source(input.name, 'events', (n) => ({ type: pick(EVENT_TYPES, n), n })),
    ),
  };

  #source(name: string, kind: Running['kind'], value: (n: number) => unknown): any {
    const subscribe = (observer: any) => {
      const end = this.#add(name, {
        kind,
        poke(n) {
          if (n % 7 > 1) {
            observer.next(value(n));
            return `${kind} next`;
          }
          end();
          if (n % 7 === 0) observer.complete();
          else observer.error(new Error('the stream broke'));
          return n % 7 === 0 ? 'stream completes' : 'stream fails';
        },
      });
      return { unsubscribe: end };
    };
    return { subscribe };
  }

  /** Returns what removes it, unless a later run has taken its place. */
  #add(name: string, call: Running): () => void {
    this.running.set(name, call);
    return () => void (this.running.get(name) === call && this.running.delete(name));
  }
}

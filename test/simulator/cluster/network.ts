import { CallboardError } from '../../../src/base/errors.js';
import { isCaptured } from '../../../src/cluster/capture.js';
import type { Bus } from '../../../src/cluster/deps.js';
import type { Tap } from '../../../src/nats/framer.js';
import type { Append, Reading, StreamReadOptions, StreamSink, Streams } from '../../../src/nats/streams.js';
import type { Scene } from './member.js';
import type { PausingClock } from './pausing-clock.js';
import { frameOf, isLog } from './server.js';

const TIMEOUT_MS = 300;
const RETRY_MS = 100;
const unavailable = (): CallboardError => new CallboardError('NATS_UNAVAILABLE', 'the request timed out.');

/** One process's connection to the server. It loses and delays things, and can be cut. */
export class Network implements Streams, Bus {
  readonly maxBytes: number;
  #cutUntil = 0;

  constructor(
    private readonly scene: Scene,
    private readonly clock: PausingClock,
  ) {
    this.maxBytes = scene.plan.maxBytes;
  }

  get connected(): boolean {
    return this.clock.alive && this.clock.now() >= this.#cutUntil;
  }

  cut(forMs: number): void {
    this.#cutUntil = this.clock.now() + forMs;
  }

  publish(subject: string, payload: string | Uint8Array): void {
    if (this.connected) for (const listener of this.scene.server.listeners) listener(subject, payload, this);
  }

  tap(wanted: string, tap: Tap): void {
    this.scene.server.listeners.add((subject, payload, from) => {
      if (subject !== wanted || from === this || !this.connected) return;
      if (this.scene.strikes(subject.endsWith('.presence') ? 'lostPresence' : 'lostReply')) return;
      this.clock.soon(() => tap(frameOf(subject, payload)));
    });
  }

  append = (append: Append) => this.#request(() => this.scene.server.append(append));
  span = (stream: string) => this.#request(() => this.scene.server.span(stream));
  get = (stream: string, sequence: number) => this.#request(() => this.scene.server.get(stream, sequence)?.body);
  stampFrom = (stream: string, sequence: number) => this.#request(() => this.scene.server.stampFrom(stream, sequence));
  purge = (stream: string, below: number) => this.#request(() => this.scene.server.purge(stream, below));

  read(stream: string, { from, only }: StreamReadOptions, sink: StreamSink): Reading {
    const { server, dice, strikes, plan } = this.scene;
    const { readers } = server.stream(stream);
    if (plan.faults.pauseAtLoad > 0 && isLog(stream) && strikes('pauseAtLoad')) this.clock.pause(4000);
    let next = from;
    let due = false;
    let checked = sink.check === undefined;
    let catchUps: { last: number; resolve(reached: boolean): void }[] = [];
    const check = (): void => {
      for (const { last, resolve } of catchUps) if (last < next) resolve(true);
      catchUps = catchUps.filter(({ last }) => last >= next);
    };
    const catchUp: Reading['catchUp'] = () =>
      new Promise((resolve) => {
        const waiter = { last: Infinity, resolve };
        catchUps.push(waiter);
        const ask = (): void => {
          if (readers.has(wake))
            this.span(stream).then(({ last }) => {
              waiter.last = last;
              check();
            }, ask);
        };
        ask();
      });
    const wake = (delayMs = this.#delay()): void => {
      if (due || !readers.has(wake)) return;
      due = true;
      this.clock.after(delayMs, pull);
    };
    const fail = (error: CallboardError): void => {
      due = false;
      if (!readers.has(wake)) return;
      sink.unread(undefined);
      sink.failed(error);
      wake(RETRY_MS);
    };
    const pull = (): void => {
      due = false;
      if (!readers.has(wake)) return;
      if (!this.connected || strikes('failedRead')) {
        checked = sink.check === undefined;
        fail(unavailable());
        return;
      }
      if (!checked) {
        due = true;
        sink.check!().then(() => {
          checked = true;
          pull();
        }, fail);
        return;
      }
      const { first, last } = server.span(stream);
      if (first > next && !sink.missing({ first: next, last: first - 1 }, true)) {
        wake(RETRY_MS);
        return;
      }
      next = Math.max(next, first);
      const wanted = (sequence: number): boolean =>
        !plan.filters || !only || isCaptured(server.get(stream, sequence)!.subject, only);
      const left = Array.from({ length: last + 1 - next }, (_, index) => next + index).filter(wanted);
      for (const sequence of left.splice(0, sink.hasRoom() ? dice.pick([1, 5, 1000]) : 0)) {
        const { subject, body, timeMs } = server.get(stream, sequence)!;
        next = sequence + 1;
        sink.take(frameOf(subject, body), sequence, timeMs);
        if (!readers.has(wake)) return;
      }
      if (left.length === 0 && next <= last) {
        next = last + 1;
        sink.passed?.(server.stampFrom(stream, last)!);
      }
      check();
      sink.unread(left.length);
      if (left.length > 0 && sink.hasRoom()) wake();
    };
    readers.add(wake);
    wake();
    const resume = (): void => void (next <= server.span(stream).last && wake());
    const stop = (): void => {
      readers.delete(wake);
      for (const { resolve } of catchUps) resolve(false);
    };
    return { resume, catchUp, stop };
  }

  #delay(): number {
    return this.scene.strikes('slowNetwork') ? this.scene.dice.pick([1, 15, 140]) : 0;
  }

  /** What was sent takes effect even if its sender has died or given up by then. */
  #request<Result>(work: () => Result): Promise<Result> {
    const { clock: world, dice, strikes } = this.scene;
    return new Promise((resolve, reject) => {
      const timeOut = (): void => void this.clock.after(TIMEOUT_MS, () => reject(unavailable()));
      if (!this.connected || strikes('lostRequest')) return timeOut();
      if (strikes('lateRequest')) {
        world.after(dice.pick([TIMEOUT_MS + 1, 500, 1500, 4000]), work);
        return timeOut();
      }
      world.after(this.#delay(), () => {
        const result = work();
        if (!this.connected || strikes('lostAcknowledgement')) timeOut();
        else this.clock.after(this.#delay(), () => resolve(result));
        if (strikes('pauseAtRequest')) this.clock.pause(dice.pick([700, 2500]));
      });
    });
  }
}

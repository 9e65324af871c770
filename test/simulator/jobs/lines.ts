import assert from 'node:assert/strict';
import type { Clock } from '../../../src/base/clock.js';
import type { Timeline } from '../timeline.js';
import type { JobRecords } from './records.js';

/** The callback's input. */
export interface Dial {
  token: string;
  key: string;
  verdict: 'allow';
  /** The pauses before the events that it sends unasked. It also sends one for each that it receives. */
  pingsMs: number[];
}

export interface Ping {
  type: 'ping';
  instance: number;
  /** Counted from 1 by each instance. */
  number: number;
}

export interface Line {
  hear(token: string): void;
  stop(): void;
}

type Process = Clock & { alive: boolean };

/** One run of the callback. */
export interface Instance {
  dial: Dial;
  process: Process;
  stopped: boolean;
  sent: number;
  /** How many events it has yet to send unasked. */
  unsent: number;
  heard: string[];
}

/** The far end of every job's callback. It outlasts the processes, and knows each instance that ever ran. */
export class Lines {
  readonly instances: Instance[] = [];
  #starting: Process | undefined;

  constructor(
    private readonly records: JobRecords,
    private readonly timeline: Timeline,
  ) {}

  /** A callback that `run` starts belongs to this process. */
  host(process: Process, run: () => unknown): unknown {
    this.#starting = process;
    return run();
  }

  live(key: string): Instance[] {
    return this.instances.filter(({ dial, process, stopped }) => dial.key === key && process.alive && !stopped);
  }

  readonly connect = (dial: Dial, sendBack: (ping: Ping) => void): Line => {
    const { timeline } = this;
    const process = this.#starting!;
    // A node that was frozen may not know yet that it is deposed, so only the process that starts one is held to this.
    const rival = this.live(dial.key).find((other) => other.process === process);
    timeline.observe(() => assert(!rival, `callbacks: ${dial.token} started while ${rival?.dial.token} ran`));
    const before = this.instances.findLast((other) => other.dial.token === dial.token);
    if (before) timeline.note(before.process === process ? 'callback:restarted' : 'callback:moved');

    const own: Instance = { dial, process, stopped: false, sent: 0, unsent: dial.pingsMs.length, heard: [] };
    const instance = this.instances.push(own) - 1;
    const ping = (): void => sendBack({ type: 'ping', instance, number: ++own.sent });
    let delayMs = 0;
    const cancels = dial.pingsMs.map((pauseMs) => {
      delayMs += pauseMs;
      return process.after(delayMs, () => {
        own.unsent--;
        ping();
      });
    });
    return {
      hear: (token) => {
        const committed = this.records.of(dial.key)?.diary.some((entry) => 'token' in entry && entry.token === token);
        timeline.observe(() => assert(committed, `nothing leaves before its commit: ${token} for a callback`));
        timeline.note('callback:heard');
        own.heard.push(token);
        ping();
      },
      stop() {
        own.stopped = true;
        if (process.alive) timeline.note('callback:stopped');
        for (const cancel of cancels) cancel();
      },
    };
  };
}

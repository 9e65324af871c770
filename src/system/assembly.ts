import { MAX_TIMEOUT_MS, realClock, within } from '../base/clock.js';
import { type Logger, loggerFor, throttled } from '../base/log.js';
import { checkSettings, integer } from '../base/settings.js';
import { connectToNats, type NatsOptions } from '../nats/connection.js';
import { NatsLink } from '../nats/link.js';
import { isDurable } from './durable/durable-subscribers.js';
import type { Backend } from './node/backend.js';
import { faceOf } from './operations/face.js';
import type { System } from './operations/system.js';
import type { SystemOptions } from './options.js';

const STOP_TIMEOUT_MS = 30_000;

/** Keeps what has been opened, to close it again, last first, when the start fails or the system stops. */
export class Assembly {
  readonly closers: (() => unknown)[] = [];
  readonly logger: Logger;

  constructor(logger: SystemOptions['logger']) {
    this.logger = loggerFor(logger);
  }

  async orClose<Result>(start: () => Promise<Result>): Promise<Result> {
    try {
      return await start();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async link(nats: NatsOptions): Promise<NatsLink> {
    const connection = await connectToNats(nats, { noEcho: true });
    this.closers.push(() => connection.close());
    return new NatsLink(connection, throttled(this.logger, Date.now), (nats as { inboxPrefix?: string }).inboxPrefix);
  }

  /** The public face of a node or a client, whose `stop` closes everything. */
  systemOf(backend: Backend): System {
    let stopping: Promise<void> | undefined;
    return systemOf(backend, async (given = {}) => {
      checkSettings('INVALID_OPTION', 'stop', given, { timeoutMs: integer(0, MAX_TIMEOUT_MS) });
      stopping ??= this.#drain(backend, given.timeoutMs ?? STOP_TIMEOUT_MS).finally(() => this.close());
      return stopping;
    });
  }

  async close(): Promise<void> {
    for (const closer of this.closers.splice(0).reverse()) await closer();
  }

  async #drain(backend: Backend, timeoutMs: number): Promise<void> {
    if (await within(realClock, timeoutMs, backend.drain())) return;
    const pending = backend.nodes().find(({ self }) => self)?.stats.pending ?? 0;
    this.logger.warn({ timeoutMs, pending }, 'stopped before all work was done');
  }
}

export function systemOf(backend: Backend, stop: System['stop']): System {
  return {
    ...faceOf(({ run }) => run.bind(undefined, backend)),
    subscribe: (subject, handler, options) =>
      isDurable(options)
        ? backend.program.subscribeDurably(backend.input, subject, handler, options!)
        : backend.program.subscribe(subject, handler),
    stop,
  };
}

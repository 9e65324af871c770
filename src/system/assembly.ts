import { MAX_TIMEOUT_MS, realClock, within } from '../clock.js';
import { type Logger, loggerFor, throttled } from '../log.js';
import { NatsLink } from '../node/nats-link.js';
import type { Node, NodeParts } from '../node/node.js';
import type { Outside } from '../node/outside.js';
import type { System } from '../node/system.js';
import { systemOf } from '../node/system-of.js';
import { connectToNats, type NatsOptions } from '../router/nats-connection.js';
import { checkSettings, integer } from '../settings.js';
import type { ThreadSettings } from '../supervisor/piscina-shard.js';
import type { SystemOptions } from './options.js';

const STOP_TIMEOUT_MS = 30_000;

/** What only the store can say about a node. */
export type Placement = { partitions: number; durable: boolean } & Pick<ThreadSettings, 'marker'>;

export type PartsFor = (placement: Placement) => Omit<NodeParts, 'store'>;

/** For a load test, which may share a NATS server with a system that runs the same agents. It takes none of their subjects. */
export interface Isolation {
  /** The server has been reached, and nothing is made on it yet. */
  linked(): void;
  /** Stands in for the node's usual way to other programs. */
  outside(link: NatsLink, node: Node): Outside;
}

/** Keeps what has been opened, to close it again, last first, when the start fails or the system stops. */
export class Assembly {
  readonly closers: (() => unknown)[] = [];
  readonly logger: Logger;

  constructor(
    logger: SystemOptions['logger'],
    readonly isolation?: Isolation,
  ) {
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
    this.isolation?.linked();
    this.closers.push(() => connection.close());
    return new NatsLink(connection, throttled(this.logger, Date.now), (nats as { inboxPrefix?: string }).inboxPrefix);
  }

  /** The node's public face, whose `stop` closes everything. */
  systemOf(node: Node): System {
    let stopping: Promise<void> | undefined;
    return systemOf(node, async (given = {}) => {
      checkSettings('INVALID_OPTION', 'stop', given, { timeoutMs: integer(0, MAX_TIMEOUT_MS) });
      stopping ??= this.#drain(node, given.timeoutMs ?? STOP_TIMEOUT_MS).finally(() => this.close());
      return stopping;
    });
  }

  async close(): Promise<void> {
    for (const closer of this.closers.splice(0).reverse()) await closer();
  }

  async #drain(node: Node, timeoutMs: number): Promise<void> {
    if (await within(realClock, timeoutMs, node.drain())) return;
    this.logger.warn({ timeoutMs, pending: node.stats().pending }, 'stopped before all work was done');
  }
}

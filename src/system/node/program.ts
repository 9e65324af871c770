import { isRuntimes, takesIn } from '../../agent/subjects.js';
import { type Clock, uniqueName } from '../../base/clock.js';
import { CallboardError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Releases } from '../../cluster/releases.js';
import { Admission } from '../../router/admission.js';
import { Routes } from '../../router/routes.js';
import type { Telemetry } from '../../telemetry/telemetry.js';
import { DurableSubscribers, type SubscribeOptions } from '../durable/durable-subscribers.js';
import { Asks } from './asks.js';
import type { Broker } from './broker.js';
import type { InputWriter } from './input.js';
import type { EventHandler } from './subscriber.js';
import { Subscriptions } from './subscriptions.js';

export interface ProgramDeps {
  /** The system's name. */
  name: string;
  /** The code of a node, or for a client that of the leading release, among the system's releases. */
  releases: Releases;
  partitions: number;
  clock: Clock;
  logger: Logger;
  telemetry: Telemetry;
  /** Makes the connection to other programs, if there is one. */
  broker?: ((program: Program) => Broker) | undefined;
  /** If these are given, `close` leaves them open, so that asks and subscribers can outlast a simulated crash. */
  asks?: Asks | undefined;
  subscriptions?: Subscriptions | undefined;
}

/** The host program's side of a system, in a node or a client: its producers, its asks and its subscribers. */
export class Program {
  /** This process's name in the system, to which replies are addressed. */
  readonly id: string;
  /** The numbers of all the system's partitions. */
  readonly partitions: number[];
  readonly releases: Releases;
  readonly routes: Routes;
  readonly admission: Admission;
  readonly asks: Asks;
  readonly subscriptions: Subscriptions;
  readonly durables: DurableSubscribers;
  readonly broker: Broker | undefined;
  /** Set once the system takes no more events. */
  stopped: CallboardError | undefined;
  #ids = 0;

  constructor(readonly deps: ProgramDeps) {
    const { name, releases, partitions, clock, logger, telemetry } = deps;
    this.id = uniqueName(clock);
    this.partitions = Array.from({ length: partitions }, (_, partition) => partition);
    this.releases = releases;
    this.routes = new Routes(releases.own.agents, partitions, name, releases.gaps);
    releases.onGaps.add(() => this.routes.setGaps(releases.gaps));
    this.admission = new Admission(clock);
    this.asks = deps.asks ?? new Asks(this.id, clock);
    this.subscriptions = deps.subscriptions ?? new Subscriptions({ clock, logger, telemetry });
    this.durables = new DurableSubscribers(this.id, this.partitions, deps);
    this.broker = deps.broker?.(this);
  }

  readonly newId = (): string => `${this.id}-${(++this.#ids).toString(36)}`;

  /** Subscribes to this process's events, and to those of others on NATS. Returns a function that unsubscribes. */
  subscribe(pattern: string, handler: EventHandler): () => void {
    return this.subscriptions.add(pattern, handler, this.broker);
  }

  /** The same for the events that the partitions keep under the name `durable`. */
  subscribeDurably(input: InputWriter, pattern: string, handler: EventHandler, options: SubscribeOptions): () => void {
    const unsubscribe = this.durables.add(input, pattern, handler, options);
    if (this.broker && !isRuntimes(pattern) && !this.routes.patterns.some((taken) => takesIn(taken, pattern))) {
      this.deps.logger.info(
        { subscription: options.durable, subject: pattern },
        'a durable subscription gets what outside producers publish on NATS only where an agent subscribes',
      );
    }
    return unsubscribe;
  }

  /** Why events cannot be accepted: `others`, the problems found elsewhere, combined with the program's own. */
  problems(others: string[]): string[] {
    if (this.stopped) return ['the system is stopping'];
    const link = this.broker?.connected === false ? 'the connection to NATS is down' : this.broker?.denial?.message;
    return link === undefined ? others : [...others, link];
  }

  /** Takes no more events. The producers that already wait are let through. */
  stop(): CallboardError {
    this.stopped ??= new CallboardError('STOPPED', 'the system is stopped, and takes no more work.');
    this.durables.close();
    this.admission.open();
    return this.stopped;
  }

  /** Fails the asks that wait, and leaves NATS. */
  async close(error: Error): Promise<void> {
    if (!this.deps.asks) this.asks.close(error);
    if (!this.deps.subscriptions) this.subscriptions.close();
    await this.broker?.close();
  }
}

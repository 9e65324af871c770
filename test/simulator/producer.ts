import type { System } from '../../src/index.js';
import { type Address, eventOf, readersOf, type Script } from './script.js';

type Inlet = Pick<System, 'send' | 'publish'>;

export interface Sent<Data = Script> {
  script: Data;
  to: Address[];
  at: number;
  acknowledged: boolean;
  acknowledgedAt: number;
  /** It is on its way into the present process. */
  flying: boolean;
  post(system: Inlet): Promise<void>;
}

/** Lives outside the process, and sends each event until it is acknowledged, in order and under the same id. */
export class Producer<Data extends { type: string; token: string } = Script> {
  readonly sent: Sent<Data>[] = [];
  #system: Inlet | undefined;

  constructor(
    private readonly now: () => number,
    private readonly onAcknowledged: (sent: Sent<Data>) => void,
    private readonly fail: (error: unknown) => void,
  ) {}

  send(to: Address, script: Data): void {
    this.#add(script, [to], (system) => system.send(to.agent, to.key, { ...eventOf(script), id: script.token }));
  }

  publish(key: string, script: Data): void {
    const event = { ...eventOf(script), id: script.token, subject: key };
    this.#add(script, readersOf(key), (system) => system.publish('news.item', event));
  }

  /** Sends again an event that was acknowledged. Resolves with whether the repeat was. */
  async repeat(sent: Sent<Data>): Promise<boolean> {
    if (!this.#system || !sent.acknowledged) return false;
    return sent.post(this.#system).then(
      () => true,
      () => false,
    );
  }

  connect(system: Inlet | undefined): void {
    this.#system = system;
    for (const sent of this.sent) sent.flying = false;
    this.flush();
  }

  /** A store that is failing refuses events at once. The whole backlog is offered in one go, so none gets ahead. */
  flush(): void {
    const system = this.#system;
    if (!system) return;
    for (const sent of this.sent) {
      if (sent.acknowledged || sent.flying) continue;
      sent.flying = true;
      sent.post(system).then(
        () => {
          sent.acknowledged = true;
          sent.acknowledgedAt = this.now();
          this.onAcknowledged(sent);
        },
        (error) => {
          if (!['STOPPED', 'STORE_FAILED', 'NATS_UNAVAILABLE'].includes(error.code)) this.fail(error);
          if (system === this.#system) sent.flying = false;
        },
      );
    }
  }

  #add(script: Data, to: Address[], post: Sent['post']): void {
    this.sent.push({ script, to, at: this.now(), acknowledged: false, acknowledgedAt: Infinity, flying: false, post });
  }
}

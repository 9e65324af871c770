import type { Asks } from '../node/asks.js';
import { Node, type NodeParts } from '../node/node.js';
import { Subscriptions } from '../node/subscriptions.js';
import type { Group } from '../shard/messages.js';
import type { MortalClock } from './mortal-clock.js';
import { isAnnouncement, type Observer } from './observer.js';

/** A node that tells an observer what leaves it, and names each such moment, at which it may be killed. */
export class TestNode extends Node {
  override readonly asks: Asks;
  override readonly subscriptions: Subscriptions;
  #relaying = false;

  constructor(
    override readonly parts: NodeParts & { clock: MortalClock },
    private readonly observer: Observer,
    private readonly reach: (moment: string) => void,
  ) {
    super(parts);
    this.asks = observer.asks;
    this.subscriptions = Object.assign(new Subscriptions(parts.logger), {
      publish: (subject: string, json: string) => this.#publish(subject, json),
    });
  }

  override committed(group: Group, shard: number): void {
    for (const block of group.blocks) this.observer.record(block);
    this.#relaying = true;
    super.committed(group, shard);
    this.#relaying = false;
    const messages = group.blocks.some(({ outputs }) => outputs.some(({ kind }) => kind !== 'event'));
    if (messages) this.reach('after a tell, ask or reply was sent');
  }

  #publish(subject: string, json: string): boolean {
    if (!this.parts.clock.alive) return true;
    const heard = this.observer.subscriptions.publish(subject, json);
    if (this.#relaying && !isAnnouncement(subject)) this.reach(`after ${JSON.stringify(subject)} was emitted`);
    return heard;
  }
}

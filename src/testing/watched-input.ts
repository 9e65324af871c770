import type { OutputBlock } from '../partition/outbox.js';
import type { CommittedGroup } from '../shard/messages.js';
import { LocalInput } from '../system/node/local-input.js';
import type { Node } from '../system/node/node.js';
import type { MortalClock } from './mortal-clock.js';
import { isAnnouncement, type Observer } from './observer.js';

/** A local input that tells an observer what leaves the node, and names each such moment, at which it may be killed. */
export class WatchedInput extends LocalInput {
  constructor(
    node: Node,
    private readonly clock: MortalClock,
    private readonly observer: Observer,
    private readonly reach: (moment: string) => void,
  ) {
    super(node);
  }

  committed(group: CommittedGroup): CommittedGroup {
    for (const block of group.blocks) this.observer.record(block);
    return group;
  }

  /** Outputs go one at a time, so that a crash can fall between any two. */
  override async deliver({ partition, first, outputs }: OutputBlock): Promise<void> {
    const receipts: Promise<void>[] = [];
    for (const [index, output] of outputs.entries()) {
      if (!this.clock.alive) break;
      receipts.push(super.deliver({ partition, first: first + index, outputs: [output] }));
      if (output.kind === 'event' && !isAnnouncement(output.subject))
        this.reach(`after ${JSON.stringify(output.subject)} was emitted`);
    }
    if (outputs.some(({ kind }) => kind !== 'event' && kind !== 'audit'))
      this.reach('after a tell, ask or reply was sent');
    await Promise.all(receipts);
  }
}

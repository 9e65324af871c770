import { messageOf } from '../base/errors.js';
import type { Answer } from '../shard/messages.js';
import type { RemoteCommand } from './bundle.js';
import type { ClusterDeps } from './deps.js';

/** A read for a partition's owner, a command's answer, or asks' `CallResult`s as `encodeValue` text. */
export type DirectMessage = { read: RemoteCommand; stale: boolean } | { answer: Answer } | { results: string[] };

/**
 * Sends messages straight to one node or client, on core NATS and so at most once. A message goes in as many parts as
 * its size needs, and each part begins with the line `<sender> <part> <count>`.
 */
export class DirectMessages {
  /** By sender, the parts so far of an unfinished message. Parts arrive in order; if one is lost, so is the message. */
  readonly #partial = new Map<string, Buffer[]>();

  constructor(
    private readonly deps: ClusterDeps,
    private readonly self: string,
    private readonly onMessage: (message: DirectMessage) => void,
  ) {
    deps.bus.tap(deps.names.direct(self), (frame) => {
      try {
        this.#take(Buffer.from(frame.body));
      } catch (error) {
        deps.logger.warn({ reason: messageOf(error) }, 'ignored a malformed message from a node or a client');
      }
    });
  }

  send(node: string, message: DirectMessage): void {
    const { bus, names, streams } = this.deps;
    if (node === this.self) {
      this.onMessage(message);
      return;
    }
    const bytes = Buffer.from(JSON.stringify(message));
    const count = Math.ceil(bytes.length / streams.maxBytes);
    for (let part = 1; part <= count; part++) {
      const piece = bytes.subarray((part - 1) * streams.maxBytes, part * streams.maxBytes);
      bus.publish(names.direct(node), Buffer.concat([Buffer.from(`${this.self} ${part} ${count}\n`), piece]));
    }
  }

  #take(message: Buffer): void {
    const end = message.indexOf(10);
    const [sender = '', part, count] = message.toString('latin1', 0, end).split(' ');
    const pieces = part === '1' ? [] : (this.#partial.get(sender) ?? []);
    this.#partial.delete(sender);
    if (pieces.push(message.subarray(end + 1)) !== Number(part)) return;
    if (part === count) this.onMessage(JSON.parse(Buffer.concat(pieces).toString()));
    else this.#partial.set(sender, pieces);
  }
}

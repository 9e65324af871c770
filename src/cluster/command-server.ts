import { CallboardError, messageOf } from '../errors.js';
import type { StreamedCommand } from '../node/commands.js';
import type { Streamed } from '../router/dispatcher.js';
import type { ShardCommand } from '../shard/messages.js';
import { decodeValue } from '../value/decode-value.js';
import { encodeValue } from '../value/encode-value.js';
import type { RemoteCommand } from './bundle.js';
import type { Replies } from './replies.js';

/** Whether each command that may come from another node changes something. The gate's own steps are not among them. */
export const CHANGES: Partial<Record<ShardCommand['op'], boolean>> = {
  barrier: false,
  inspect: false,
  result: false,
  forgetWaiter: false,
  listActors: false,
  listApprovals: false,
  listAudit: false,
  listDeadLetters: false,
  decideApproval: true,
  discardDeadLetter: true,
  replayDeadLetter: true,
  resume: true,
};

/** Runs the commands that come through the stream for this node's partitions, and sends back their answers. */
export class CommandServer {
  readonly #running = new Set<string>();

  constructor(
    private readonly replies: Replies,
    private readonly run: (partition: number, command: ShardCommand, streamed: StreamedCommand) => Promise<unknown>,
  ) {}

  readonly serve = async ({ partition, from, id, text }: RemoteCommand, streamed: Streamed): Promise<void> => {
    const name = `${from}-${id}`;
    if (this.#running.has(name)) return;
    this.#running.add(name);
    try {
      const command = decodeValue<ShardCommand>(text);
      const changes = CHANGES[command.op];
      if (typeof changes !== 'boolean')
        throw new CallboardError('NOT_FOUND', 'the node has no such command. Upgrade it.');
      const result = await this.run(partition, command, { ...streamed, once: changes ? name : undefined });
      this.replies.send(from, { answer: { id, text: encodeValue(result, 'answer') } });
    } catch (error) {
      const code = error instanceof CallboardError ? error.code : 'INVALID_OPTION';
      // The partition has moved. Its next owner answers when the command comes again.
      if (code !== 'STOPPED') this.replies.send(from, { answer: { id, code, message: messageOf(error) } });
    } finally {
      this.#running.delete(name);
    }
  };
}

import { CallboardError, messageOf } from '../base/errors.js';
import { decodeValue } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { CommandOptions } from '../shard/host/commands.js';
import type { StreamPoint } from '../shard/host/dispatcher.js';
import { isRead, type ShardCommand } from '../shard/messages.js';
import type { RemoteCommand } from './bundle.js';
import type { DirectMessages } from './direct-messages.js';

/** The changes that another process may ask for. The gate's own steps are not among them. */
const CHANGES: ReadonlySet<string> = new Set<ShardCommand['op']>([
  'actOnDeadLetters',
  'broadcast',
  'decideApproval',
  'discardDeadLetter',
  'purge',
  'recordAct',
  'replayDeadLetter',
  'resume',
  'subscribe',
  'removeSubscription',
]);

/** What a command server needs of its node. Both reject with `STOPPED` if the partition is elsewhere, or moves. */
export interface CommandHost {
  run(partition: number, command: ShardCommand, options: CommandOptions): Promise<unknown>;
  /** Resolves when a read may go to the partition's shard, with the options that it needs there. */
  prepareRead(partition: number, command: ShardCommand, stale: boolean): Promise<CommandOptions>;
}

/** Runs the commands of other nodes and clients, and of this node's own program, and sends back their answers. */
export class CommandServer {
  readonly #running = new Set<string>();

  constructor(
    private readonly direct: DirectMessages,
    private readonly host: CommandHost,
  ) {}

  /** For a command from the input stream. Release 0.1.0 put reads there too, and those are never run. */
  serveChange(request: RemoteCommand, point: StreamPoint): Promise<void> {
    return this.#serve(request, (command, once) => {
      if (!CHANGES.has(command.op)) throw unknownCommand();
      return this.host.run(request.partition, command, { point, once });
    });
  }

  serveRead(request: RemoteCommand, stale: boolean): Promise<void> {
    return this.#serve(request, async (command) => {
      if (!isRead(command)) throw unknownCommand();
      return this.host.run(request.partition, command, await this.host.prepareRead(request.partition, command, stale));
    });
  }

  async #serve(
    { from, id, text }: RemoteCommand,
    run: (command: ShardCommand, name: string) => unknown,
  ): Promise<void> {
    const name = `${from}-${id}`;
    if (this.#running.has(name)) return;
    this.#running.add(name);
    try {
      const result = await run(decodeValue<ShardCommand>(text), name);
      this.direct.send(from, { answer: { id, text: encodeValue(result, 'answer') } });
    } catch (error) {
      const code = error instanceof CallboardError ? error.code : 'INVALID_OPTION';
      // The partition has moved. Its next owner answers when the command comes again.
      if (code !== 'STOPPED') this.direct.send(from, { answer: { id, code, message: messageOf(error) } });
    } finally {
      this.#running.delete(name);
    }
  }
}

const unknownCommand = (): CallboardError =>
  new CallboardError(
    'NOT_FOUND',
    'the node does not know this request. Run one release of callboard in nodes and clients.',
  );

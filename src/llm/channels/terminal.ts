import { createInterface, type Interface } from 'node:readline';
import { MAX_TIMEOUT_MS } from '../../base/clock.js';
import { deferred } from '../../base/deferred.js';
import { CallboardError, messageOf } from '../../base/errors.js';
import { printable } from '../../base/printable.js';
import { userName } from '../../base/user-name.js';
import { toJson } from '../../event/to-json.js';
import type { ConversationAddress } from '../address.js';
import type { Reply } from '../conversation/record.js';
import type { Orchestrator } from '../orchestrator.js';
import type { Channel, ChannelHost } from './channel.js';
import { BUILT_IN } from './descriptors.js';

/** What {@link terminalChannel} takes. */
export interface TerminalOptions {
  /** It may be left out if only one agent has this channel. */
  agent?: string | undefined;
  /** By default `default`. */
  conversation?: string | undefined;
  /** By default the name of the operating system's user. */
  caller?: string | undefined;
  /** By default standard input and output. */
  input?: NodeJS.ReadableStream | undefined;
  output?: NodeJS.WritableStream | undefined;
  /** Writes each reply as a line of JSON. */
  json?: boolean | undefined;
}

/** A chat on standard input and output. {@link terminalChannel} makes one. */
export interface TerminalChannel extends Channel {
  /** Resolves at the end of the input, with how many messages were not answered. */
  readonly ended: Promise<{ unanswered: number }>;
}

/**
 * Each line of input is a message. Ctrl-C cancels the one that is being answered or, at the prompt, ends the chat.
 *
 * @example
 * const terminal = terminalChannel({ agent: 'assistant' });
 * await startChannels(system, [terminal]);
 * await terminal.ended;
 */
export function terminalChannel(options: TerminalOptions = {}): TerminalChannel {
  const ended = deferred<{ unanswered: number }>();
  return {
    descriptor: BUILT_IN.terminal,
    ended: ended.promise,
    async start(host) {
      const chat = host.orchestrator(options.agent ?? onlyAgent(host));
      const address = { conversation: options.conversation, caller: options.caller ?? userName() };
      const open = (await chat.transcript(address)).replies.filter(({ done }) => !done);
      void new Chat(chat, address, options, host.signal).run(open).then((unanswered) => {
        host.report('stopped');
        ended.resolve({ unanswered });
      });
    },
  };
}

class Chat {
  #unanswered = 0;
  #busy = false;
  #closed = false;
  readonly #lines: Interface;
  readonly #output: NodeJS.WritableStream;

  constructor(
    private readonly chat: Orchestrator,
    private readonly address: ConversationAddress,
    private readonly options: TerminalOptions,
    private readonly signal: AbortSignal,
  ) {
    const { input = process.stdin, output = process.stdout } = options;
    const terminal = [input, output].every((stream) => (stream as { isTTY?: boolean }).isTTY);
    this.#output = output;
    this.#lines = createInterface({
      input,
      output: terminal ? output : undefined,
      terminal,
      signal,
      crlfDelay: Infinity,
    })
      .on('SIGINT', () => (this.#busy ? chat.cancel(address).catch((error) => this.#fail(error)) : this.#lines.close()))
      .on('close', () => {
        this.#closed = true;
      });
  }

  /** `open` are the messages that an earlier chat left unfinished. */
  async run(open: readonly Reply[]): Promise<number> {
    // Taken now, or the lines that come while those are awaited would be lost.
    const lines = this.#lines[Symbol.asyncIterator]();
    for (const reply of open) await this.#follow(async () => reply);
    this.#prompt();
    try {
      for await (const line of lines) {
        if (this.signal.aborted) break;
        if (line.trim() !== '') await this.#follow(() => this.chat.submit({ ...this.address, text: line.trim() }));
        this.#prompt();
      }
    } catch (error) {
      this.#fail(error);
    }
    return this.#unanswered;
  }

  async #follow(submit: () => Promise<Reply>): Promise<void> {
    const told = new Set<string>();
    const until = (reply: Reply): void => {
      for (const { id, tool, input } of reply.approvals ?? []) {
        if (!told.has(id)) this.#write(reply, `(${tool} ${toJson(input)} waits for approval ${id})`);
        told.add(id);
      }
    };
    this.#busy = true;
    try {
      const { id } = await submit();
      const reply = await this.chat.reply(
        { ...this.address, id },
        { waitMs: MAX_TIMEOUT_MS, signal: this.signal, until },
      );
      if (reply.status !== 'answered') this.#unanswered++;
      this.#write(reply, reply.text ?? `(${reply.status})`);
    } catch (error) {
      this.#fail(error);
    }
    this.#busy = false;
  }

  #fail(error: unknown): void {
    this.#unanswered++;
    this.#write(
      { error: { code: (error as CallboardError).code, message: messageOf(error) } },
      `(${messageOf(error)})`,
    );
  }

  #prompt(): void {
    if (this.#lines.terminal && !this.#closed) this.#lines.prompt();
  }

  #write(value: object, text: string): void {
    const lines = this.options.json ? [toJson(value)] : text.replaceAll('\t', '    ').split(/\r?\n/);
    this.#output.write(lines.map((line) => `${printable(line)}\n`).join(''));
  }
}

function onlyAgent({ agents }: ChannelHost): string {
  if (agents.length === 1) return agents[0]!;
  const problem =
    agents.length > 0
      ? `name the agent to chat with: ${agents.join(' or ')}.`
      : 'no agent has the terminal channel. Export one made by defineChatAgent.';
  throw new CallboardError('UNKNOWN_AGENT', problem);
}

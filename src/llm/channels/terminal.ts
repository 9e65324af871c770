import { deferred } from '../../base/deferred.js';
import { CallboardError } from '../../base/errors.js';
import { userName } from '../../base/user-name.js';
import type { Channel, ChannelHost } from './channel.js';
import { BUILT_IN } from './descriptors.js';
import { TerminalChat } from './terminal-chat.js';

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
      void new TerminalChat(chat, address, options, host.signal).run(open).then((unanswered) => {
        host.report('stopped');
        ended.resolve({ unanswered });
      });
    },
  };
}

function onlyAgent({ agents }: ChannelHost): string {
  if (agents.length === 1) return agents[0]!;
  const problem =
    agents.length > 0
      ? `name the agent to chat with: ${agents.join(' or ')}.`
      : 'no agent has the terminal channel. Export one made by defineChatAgent.';
  throw new CallboardError('UNKNOWN_AGENT', problem);
}

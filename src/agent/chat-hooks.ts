// What the runtime does for chat agents and for no others. `callboard/llm` builds on it.
import type { ToolContext, ToolDefinition } from './define-tool.js';

/** Which of an actor's attachments to read: for each prefix in turn, those whose names continue it, by name. */
export interface AttachmentQuery {
  prefixes: readonly string[];
  /** For the first prefix, only the names that sort after this. */
  after?: string | undefined;
}

/** Some of an actor's attachments. `rest` asks for those that did not fit. */
export interface AttachmentPage {
  items: [name: string, text: string][];
  rest?: AttachmentQuery;
}

/** The next part of a text that a call is writing. A part with `about` begins a new text, and ends the one before. */
export interface DraftPart {
  about?: unknown;
  text: string;
}

/** A text that readers get while it is written. It is kept in memory only, and until it ends. */
export interface Draft {
  add(text: string): void;
  end(): void;
}

/** What the tool that asks the model has of its conversation. */
export interface ActorAccess {
  /** As they were last committed. */
  attachments(query: AttachmentQuery): Promise<AttachmentPage>;
  /** Begins a draft, in place of any that the actor has. */
  draft(about: unknown): Draft;
}

export interface ChatHooks {
  /** The name of the tool that asks the model. Its context has an {@link ActorAccess} as `actor`. */
  stepTool: string;
  /** The types of the events that only callboard's own code sends it. */
  internalEvents: readonly string[];
  /** The conversations of the sub-agents that work for the one with this context. */
  delegatesOf(context: unknown): { agent: string; key: string }[];
  /** Loads what the first step would otherwise have to, in real time. */
  prepare(): Promise<unknown>;
  /** Runs any other tool for a message, and makes what the conversation is given from its output, in the host thread. */
  runTool(
    run: () => unknown,
    tool: ToolDefinition,
    context: ToolContext<unknown>,
    messageId?: string,
  ): Promise<unknown>;
}

const CHAT = Symbol.for('callboard.chat');

export const withChatHooks = <Definition extends object>(agent: Definition, hooks: ChatHooks): Definition =>
  Object.assign(agent, { [CHAT]: hooks });

/** `undefined` for any agent but a chat agent. */
export const chatHooksOf = (agent: object): ChatHooks | undefined => (agent as { [CHAT]?: ChatHooks })[CHAT];

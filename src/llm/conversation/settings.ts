import type { ToolDefinition } from '../../agent/define-tool.js';
import type { Budget } from '../spending.js';

/**
 * What one caller may use of a chat agent within `perMs` of their first message.
 *
 * @example
 * quota: { messages: 200, tokens: 500_000, perMs: 24 * 3_600_000 }
 */
export interface Quota {
  messages?: number | undefined;
  tokens?: number | undefined;
  perMs: number;
}

/** A function gives each caller's own, or `undefined` for none. */
export type QuotaSetting = Quota | ((caller: string) => Quota | undefined);

/** What a conversation's machine knows of its agent. */
export interface ConversationSettings {
  agent: string;
  stepTool: string;
  tools: ReadonlyMap<string, { tool: ToolDefinition; asks?: string; delegates?: boolean }>;
  budget: Budget;
  quota: QuotaSetting | undefined;
  forgetAfterMs: number;
  texts: { failure: string; quota: string; cut: string };
}

// What a conversation stores. Its context has only what it needs to go on. All that was said is in its attachments.
import { createHash } from 'node:crypto';
import type { Approval } from '../../agent/approval.js';
import type { AssistantMessage, CutReason, ModelFile, ToolResult, Usage } from '../engine/engine.js';
import { NO_USAGE } from '../spending.js';

/** The outgoing message, or how far the incoming one has got. */
export interface Reply {
  /** The incoming message's. */
  id: string;
  /** `waiting` is for a person's approval. `forgotten` was dealt with by release 0.1.0, which did not keep its reply. */
  status: 'queued' | 'working' | 'waiting' | 'answered' | 'blocked' | 'failed' | 'cancelled' | 'forgotten';
  /** The status will not change again. */
  done: boolean;
  /** For the person: the answer, or a safe message if it is `blocked` or has `failed`. */
  text?: string;
  /** Why it is `blocked` or has `failed`. */
  code?: string;
  /** Why the answer is not whole. `text` then ends with a note that says so. */
  cut?: CutReason;
  /** What it is `waiting` for. */
  approvals?: PendingApproval[];
  steps?: number;
  /** With that of its sub-agents. */
  usage?: Usage;
}

/** A call that a message waits for. Its `id` is the one for `confirm` or, if an operator must decide, `approvals.decide`. */
export interface PendingApproval extends Pick<Approval, 'id' | 'tool' | 'input' | 'expiresAt'> {
  /** Present if it is for the caller to confirm. */
  approver?: 'caller';
  /** The decision's `publicReason`. */
  reason?: string;
}

export type Ending = Omit<Reply, 'id' | 'done' | 'approvals'>;

/** A person's message, and how far its answer has got. They are numbered from 1. */
export interface Exchange {
  number: number;
  id: string;
  /** Of the message as it came, which middleware may since have changed. */
  digest: string;
  text: string;
  files?: ModelFile[] | undefined;
  channel?: string | undefined;
  caller?: string | undefined;
  at: number;
  /** Grows with each change to it or its steps. */
  version: number;
  /** How many steps it has stored. */
  steps: number;
  /** `parked` can go on only when a person has decided. */
  progress: 'queued' | 'working' | 'parked';
  /** By the index of a call in the latest step, or `step` for the step's own call. */
  waits: Record<string, PendingApproval[]>;
  /** The injection check's findings in it that did not block. */
  suspected?: string[];
  /** It was cancelled or cut off between two steps. */
  abandoned?: boolean;
  ending?: Ending | undefined;
}

export type CallResult = Pick<ToolResult, 'content' | 'format' | 'files'>;

/** What became of one of a step's calls. */
export interface StepCall {
  /** The caller may see its output, and this as its input. */
  shown?: { input: unknown };
  /** Until the message is done: its secrets, or those of a sub-agent's calls, and the model's arguments without them. */
  secret?: { texts: string[]; redacted?: unknown };
  /** It is a sub-agent. */
  delegates?: boolean;
  /** The last approval that the caller was asked to give. */
  confirmation?: string;
  /** The caller refused it. */
  declined?: boolean;
  result?: CallResult;
  /** What the caller is told of a failure. */
  error?: string;
}

/** One response of the model. `calls` are in the order of the message's. */
export interface Step {
  message: AssistantMessage;
  calls: StepCall[];
  /** Middleware has seen the results, so the model and the caller may. */
  checked?: boolean;
}

export interface WholeExchange {
  exchange: Exchange;
  steps: Step[];
}

/** A call of the latest step that has not ended. */
export interface OpenCall {
  index: number;
  /** The id of the child that makes it. */
  child: string;
  /** It asks another actor, and the gate has let it through. */
  asking?: boolean;
  /** The conversation of the sub-agent that it has become, what that may spend, and what it has so far. */
  delegate?: { agent: string; key: string; maxTokens: number; usage: Usage };
  /** Release 0.1.0 had yet to make it. */
  unstarted?: { tool: string; input: unknown };
}

/** Who asked a sub-agent's conversation for its answer. */
export interface Parent {
  agent: string;
  key: string;
  child: string;
  depth: number;
}

/** A caller's quota at one chat agent. */
export interface Account {
  agent: string;
  caller: string;
}

export type StepPlace = [exchange: number, step: number];

/** A message that is not done. */
export interface OpenMessage {
  number: number;
  /** Its exchange's. */
  version: number;
  /** `admitting` waits for the caller's quota, and `ready` for its turn to ask the model again. */
  phase: 'queued' | 'admitting' | 'thinking' | 'acting' | 'ready';
  since: number;
  /** The caller as the runtime authenticated it, whom the policy is told of. */
  principal?: string | undefined;
  /** Somebody follows its text as it is written. */
  stream?: boolean | undefined;
  /** One of its calls had a secret argument. */
  secrets?: boolean;
  usage: Usage;
  /** What a sub-agent's parent leaves it. */
  maxTokens?: number | undefined;
  /** Whose quota pays for it, what that had left before the present step, and what it has been charged for the step. */
  account?: (Account & { tokensLeft?: number; reserved?: number }) | undefined;
  /** The injection check's findings in all that the model last saw. */
  injection: string[];
  /** The id of the child that asks the model or the quota. */
  child?: string | undefined;
  /** The steps whose results the present step takes to middleware. */
  checking?: StepPlace[];
  calls: OpenCall[];
  parent?: Parent & { asker: string | undefined };
}

/** A conversation's context. */
export interface Conversation {
  key: string;
  /** The number of its latest exchange. */
  count: number;
  /** How the exchange with this number begins. */
  title: [number: number, text: string] | null;
  updatedAt: number;
  usage: Usage;
  /** Middleware's. */
  state: Record<string, unknown>;
  open: OpenMessage[];
  /** The number of the open message whose turn it is. */
  active: number | null;
  /** The exchanges that the model sees, by when it last worked on them. */
  window: number[];
  /** There is a summary of those before. */
  summarised: boolean;
  /** The injection check's findings in what it was made from. */
  summaryFindings: string[];
  /** The input of its latest step, by which the next one's is estimated. */
  lastInputTokens: number;
  /** Abandoned steps whose results middleware has yet to see. */
  unchecked: StepPlace[];
  /** The latest exchanges that ended after a later one had begun, and that a page may therefore have missed. */
  overtaken: { number: number; endedAtCount: number }[];
  fileBytes: number;
  /** Attachments that a migration has made, and that the next turn will write. */
  carried?: Record<string, string> | undefined;
  /** Only in the actor that counts a caller's quota. */
  account?: { messages: number; tokens: number };
  /** It is deleted at the end of this turn. */
  gone?: boolean;
}

export const newConversation = (key: string): Conversation => ({
  key,
  count: 0,
  title: null,
  updatedAt: 0,
  usage: NO_USAGE,
  state: {},
  open: [],
  active: null,
  window: [],
  summarised: false,
  summaryFindings: [],
  lastInputTokens: 0,
  unchecked: [],
  overtaken: [],
  fileBytes: 0,
});

/** 96 bits. */
export const digestOf = (text: string): string =>
  createHash('sha256').update(text, 'utf16le').digest('base64url').slice(0, 16);

const padded = (number: number, digits: number): string => String(number).padStart(digits, '0');

/** The beginnings of the attachments' names, by which they are read. */
export const PREFIXES = {
  whole: (number: number) => `m/${padded(number, 9)}/`,
  exchange: (number: number) => `${PREFIXES.whole(number)}-`,
  id: (digest: string) => `i/${digest}`,
  file: (id: string) => `f/${id}/`,
  description: (id: string) => `${PREFIXES.file(id)}-`,
  summary: 's',
};

/** These are part of the stored format. An exchange sorts before its steps, and a file's description before its pieces. */
export const NAMES = {
  exchange: (number: number) => `${PREFIXES.exchange(number)}.`,
  step: (number: number, step: number) => PREFIXES.whole(number) + padded(step, 4),
  /** It holds the number of the exchange whose id has this digest, or 0 if that was not kept. */
  id: (digest: string) => `${PREFIXES.id(digest)}.`,
  file: (id: string) => `${PREFIXES.description(id)}.`,
  piece: (id: string, index: number) => PREFIXES.file(id) + padded(index, 4),
  summary: `${PREFIXES.summary}.`,
};

/** An exchange that ended out of turn is sent to pages again until this many further messages have come. */
const REPLAYED_FOR = 20;

/** The exchanges of which a page may have missed something, in order. */
export function replayedIn({ count, open, overtaken }: Conversation): number[] {
  const missed = overtaken.filter(({ endedAtCount }) => count - endedAtCount < REPLAYED_FOR);
  return [...new Set([...missed, ...open, { number: count }].map(({ number }) => number))].sort((a, b) => a - b);
}

export const titleOf = ({ text, files }: Exchange): string =>
  (text.trim() || (files?.[0]?.filename ?? '')).slice(0, 100).toWellFormed();

/** A caller is shown the input of what they are asked to confirm. What an operator is asked about may not be for them. */
export const withoutOperatorsInput = (approval: PendingApproval): PendingApproval =>
  approval.approver === 'caller' ? approval : { ...approval, input: {} };

export function replyOf({ id, ending, waits, progress }: Exchange): Reply {
  if (ending) return { id, done: true, ...ending };
  const approvals = Object.values(waits).flat();
  if (approvals.length > 0) return { id, status: 'waiting', done: false, approvals };
  return { id, status: progress === 'queued' ? 'queued' : 'working', done: false };
}

/** The results that a step's calls have so far, each with the index of its call. */
export const resultsOf = ({ message, calls }: Step): [index: number, result: ToolResult][] =>
  message.toolCalls.flatMap(({ id: callId, tool }, index) => {
    const { result } = calls[index]!;
    return result ? [[index, { role: 'tool', callId, tool, ...result }]] : [];
  });

import { z } from 'zod';
import { decodeValue } from '../../event/decode-value.js';
import { encodeValue } from '../../event/encode-value.js';
import { allowanceOf } from '../conversation/quota.js';
import { type OpenMessage, resultsOf, type StepPlace } from '../conversation/record.js';
import type { ConversationTurn } from '../conversation/turn.js';
import type { ModelFile, ToolResult } from '../engine/engine.js';

/** What is new in a step, and where the rest is. */
export interface StepContent {
  number: number;
  text: string;
  files: ModelFile[] | undefined;
  /** Those that middleware has yet to see, and the steps that they are from. */
  toolResults: ToolResult[];
  checking: StepPlace[];
  state: Record<string, unknown>;
  /** The other exchanges that the model sees. */
  window: number[];
  summarised: boolean;
  stream: boolean;
  /** What a parent lets the message spend. A sub-agent begins no step whose input alone would pass it. */
  maxTokens: number;
  delegated: boolean;
  /** What its caller's quota lets it spend. */
  quotaTokens: number;
  /** The injection check's findings in the summary, and those that a sub-agent was given with its task. */
  inherited: string[];
}

export const stepInputSchema = z.object({
  messageId: z.string(),
  channel: z.string().optional(),
  caller: z.string().optional(),
  step: z.number(),
  usage: z.looseObject({ inputTokens: z.number(), outputTokens: z.number() }),
  // As one text, so the gate does not take every "user" and "tool" in it for a secret to be struck from its messages.
  content: z.string(),
});

export type StepInput = z.infer<typeof stepInputSchema>;

export function stepInput(turn: ConversationTurn, open: OpenMessage): StepInput {
  const { state, window, summarised, summaryFindings } = turn.conversation;
  const { number, id: messageId, channel, caller, steps, text, files } = turn.exchange(open);
  const { checking = [] } = open;
  const content: StepContent = {
    number,
    text,
    files,
    toolResults: checking.flatMap((place) => resultsOf(turn.step(...place)).map(([, result]) => result)),
    checking,
    state,
    window: window.filter((other) => other !== number),
    summarised,
    // A secret that the model repeats is taken out of its answer, which a stream would have shown already.
    stream: open.stream === true && !open.secrets,
    maxTokens: open.maxTokens ?? Infinity,
    quotaTokens: allowanceOf(open),
    delegated: open.parent !== undefined,
    inherited: [...summaryFindings, ...(open.parent ? open.injection : [])],
  };
  const about = { messageId, ...(channel && { channel }), ...(caller && { caller }), step: steps + 1 };
  return { ...about, usage: { ...open.usage }, content: encodeValue(content, 'the conversation') };
}

export const contentOf = ({ content }: StepInput): StepContent => decodeValue(content);

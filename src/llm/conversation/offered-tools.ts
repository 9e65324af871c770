import { z } from 'zod';
import type { AnyTool } from '../../agent/define-tool.js';
import { REDACTED } from '../../base/scrub.js';
import type { ModelToolCall, OfferedTool } from '../engine/engine.js';
import { modelSchemaOf } from '../engine/model-schema.js';
import { MAX_CALLS_PER_STEP } from './limits.js';
import type { StepCall } from './record.js';
import { hasSecrets, secretOf } from './secrets.js';
import { errorResult } from './tool-content.js';

/** A call as its step stores it, and the input for its tool. */
export type PlannedCall = StepCall & { input?: unknown };

const MAX_ARGUMENT_DEPTH = 64;
const MAX_ID_LENGTH = 1024;
const MAX_NAME_LENGTH = 128;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

const nestsWithin = (value: unknown, depth: number): boolean =>
  !isObject(value) || (depth > 0 && Object.values(value).every((item) => nestsWithin(item, depth - 1)));

/** An agent's tools as models see them. Providers take only objects as arguments, so any other input is wrapped in one. */
export class OfferedTools {
  private constructor(
    /** As they were defined. */
    readonly all: readonly OfferedTool[],
    private readonly tools: readonly AnyTool[],
    private readonly wrapped: ReadonlySet<string>,
  ) {}

  static async of(tools: readonly AnyTool[]): Promise<OfferedTools> {
    const all: OfferedTool[] = [];
    const wrapped = new Set<string>();
    for (const { tool } of tools) {
      const { name, description, input } = tool;
      const own = await modelSchemaOf(input);
      // What describes itself takes the object that it describes.
      if (own.type !== 'object' && !tool.describe) wrapped.add(name);
      const schema = wrapped.has(name) ? await modelSchemaOf(z.object({ input: input! })) : own;
      all.push({ name, description, inputSchema: { ...schema, type: 'object' } });
    }
    return new OfferedTools(all, tools, wrapped);
  }

  /** The tools as they are now: one that can change is asked, and left out if it is gone. Copy them to change them. */
  async current(): Promise<OfferedTool[]> {
    const now = this.tools.map(async ({ tool }, index): Promise<OfferedTool[]> => {
      if (!tool.describe) return [this.all[index]!];
      const described = await tool.describe();
      if (!described) return [];
      const { description, inputSchema } = described;
      return [{ name: tool.name, description, inputSchema: { ...inputSchema, type: 'object' } }];
    });
    return (await Promise.all(now)).flat();
  }

  /** A call that cannot go to the gate has its result at once. `shown` says that the caller may see it. */
  plan(call: ModelToolCall, index: number, offered: readonly OfferedTool[], shown: boolean): PlannedCall {
    const { tool: name, input: given, problem } = call;
    const { tool, delegates } = this.tools.find(({ tool }) => tool.name === name) ?? {};
    const input = this.wrapped.has(name) ? (given as { input?: unknown }).input : given;
    // A task is secret only to the audit trail. The sub-agent says which parts of it are secrets.
    const secret = delegates ? undefined : secretOf(tool, input, given);
    const known = { ...(secret && { secret }), ...(shown && { shown: { input: secret?.redacted ?? given } }) };
    const refused = (code: string, message: string): PlannedCall => ({
      ...known,
      result: errorResult(name, code, message),
      error: code,
    });
    // This also keeps the model from calling the tool that asks the model.
    if (!tool || !offered.some((each) => each.name === name)) return refused('DENIED', 'there is no such tool');
    if (problem !== undefined) return refused('TOOL_EXCEPTION', problem);
    if (index >= MAX_CALLS_PER_STEP) return refused('DENIED', `one step may make at most ${MAX_CALLS_PER_STEP} calls`);
    // The model sees this mark in its earlier calls, and must not make it somebody's password.
    if (!delegates && hasSecrets(tool) && JSON.stringify(given).includes(REDACTED))
      return refused('TOOL_EXCEPTION', `${REDACTED} stands for a secret that is no longer kept. Ask for it again`);
    return { ...known, ...(delegates && { delegates }), input };
  }
}

/** The calls as the history can hold them and a provider will take them back: distinct ids, and objects as arguments. */
export function wellFormed(calls: readonly ModelToolCall[]): ModelToolCall[] {
  const ids = new Set<string>();
  // Some of those past the limit are kept, so that the model learns of it.
  return calls.slice(0, MAX_CALLS_PER_STEP + 8).map((call, index) => {
    let id = call.id?.slice(0, MAX_ID_LENGTH) || 'call';
    while (ids.has(id)) id = `${id}_${index}`;
    ids.add(id);
    const input = call.input ?? {};
    const problem =
      call.problem ??
      (!isObject(input) || Array.isArray(input) ? 'the arguments must be a JSON object' : undefined) ??
      (nestsWithin(input, MAX_ARGUMENT_DEPTH) ? undefined : `the arguments nest more than ${MAX_ARGUMENT_DEPTH} deep`);
    return {
      ...call,
      id,
      tool: call.tool.slice(0, MAX_NAME_LENGTH),
      input: problem === undefined ? input : {},
      problem,
    };
  });
}

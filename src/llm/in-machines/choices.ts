import { type ZodType, z } from 'zod';
import { SCHEMA_RULE } from '../../agent/define-tool.js';
import { CallboardError, quote } from '../../base/errors.js';
import { checkSettings, rules } from '../../base/settings.js';
import type { ModelResponse, OfferedTool } from '../engine/engine.js';
import { objectSchemaOf, type Reading, readAs } from './ask-until-valid.js';

/** An event that a model may pick. */
export interface DecisionChoice {
  /** Tells the model what it means, and when to pick it. */
  description: string;
  /** The schema of its data, which the model fills in. */
  data?: ZodType;
}

/** The event that a model has picked. */
export interface Picked {
  type: string;
  /** As its schema puts it out. */
  data?: unknown;
  reason: string;
}

/** A pick goes into one audit record, which has a limit. */
const MAX_ANSWER_BYTES = 16 * 1024;

const REASON = z.string().describe('Why this is the right choice, in a sentence or two.');

/** A decision's events. A model sees each as a tool, as more servers can force a call than can follow a union of schemas. */
export class Choices {
  readonly #byType = new Map<string, DecisionChoice & { answer: ZodType<Omit<Picked, 'type'>> }>();
  #tools: OfferedTool[] | undefined;

  constructor(owner: string, events: Record<string, DecisionChoice>) {
    for (const [type, choice] of Object.entries(events)) {
      const where = `${owner}: event ${quote(type)}`;
      if (!/^(?!xstate\.|callboard\.)[^*]+$/.test(type)) {
        throw new CallboardError(
          'INVALID_AGENT',
          `${where} must be one type, with no wildcard, and not the runtime's.`,
        );
      }
      checkSettings('INVALID_AGENT', where, choice, { description: rules.text, data: SCHEMA_RULE }, ['description']);
      const answer = choice.data ? z.object({ reason: REASON, data: choice.data }) : z.object({ reason: REASON });
      this.#byType.set(type, { ...choice, answer });
    }
    if (this.#byType.size === 0) throw new CallboardError('INVALID_AGENT', `${owner}: \`events\` must list an event.`);
  }

  get types(): string[] {
    return [...this.#byType.keys()];
  }

  hasData(type: string): boolean {
    return this.#byType.get(type)?.data !== undefined;
  }

  async toolsFor(allowed: readonly string[]): Promise<OfferedTool[]> {
    this.#tools ??= await Promise.all(
      Array.from(this.#byType, async ([name, { description, answer }]) => ({
        name,
        description,
        inputSchema: await objectSchemaOf(answer),
      })),
    );
    return this.#tools.filter(({ name }) => allowed.includes(name));
  }

  /** `given` is the call's arguments as the model wrote them. */
  async read(
    { toolCalls = [] }: ModelResponse,
    allowed: readonly string[],
  ): Promise<Reading<Picked & { given: unknown }>> {
    const [call] = toolCalls;
    if (!call || toolCalls.length > 1) return { problem: 'it must be exactly one call of a tool' };
    const { tool: type, input: given, problem } = call;
    const choice = allowed.includes(type) ? this.#byType.get(type) : undefined;
    if (!choice) return { problem: 'that is not one of the tools that are offered' };
    if (problem !== undefined) return { problem };
    if (Buffer.byteLength(JSON.stringify(given) ?? '') > MAX_ANSWER_BYTES)
      return { problem: `its arguments have more than ${MAX_ANSWER_BYTES} bytes` };
    const reading = await readAs(choice.answer, given);
    return 'value' in reading ? { value: { ...reading.value, type, given } } : reading;
  }
}

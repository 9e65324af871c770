import type { ActorLogic, EventObject, Snapshot } from 'xstate';
import { type input, type output, type ZodType, z } from 'zod';
import type { UntypedService } from '../../agent/define-tool.js';
import { rules } from '../../base/settings.js';
import { Choices, type DecisionChoice } from './choices.js';
import { decisionMachine } from './decision-machine.js';
import { decisionTool } from './decision-tool.js';
import { type ModelCallOptions, modelCallOf, ownerOf } from './options.js';

type DecisionChoices = Record<string, DecisionChoice>;

/** What {@link defineDecision} takes. */
export interface DecisionOptions<Events extends DecisionChoices, Input extends ZodType, Services>
  extends ModelCallOptions<output<Input>, Services> {
  /** All that the model may ever pick, by type. It is offered those that the present state allows. */
  events: Events;
  /** The schema of the invoke's `input`. Without one, any input is taken. */
  input?: Input;
}

type EventOf<Events extends DecisionChoices> = {
  [Type in keyof Events & string]: Events[Type] extends { data: infer Data extends ZodType }
    ? { type: Type; data: output<Data> }
    : { type: Type };
}[keyof Events & string];

type SchemasOf<Events extends DecisionChoices> = {
  [Type in keyof Events & string]: Events[Type] extends { data: infer Data extends ZodType }
    ? Data
    : z.ZodOptional<z.ZodUnknown>;
};

/** An XState actor logic, to be invoked. It is done, with the pick, only if the pick does not leave the state. */
export type Decision<Event extends EventObject = EventObject, Input = unknown, Schemas = object> = ActorLogic<
  Snapshot<Event & { reason: string }>,
  EventObject,
  Input
> & {
  /** The schemas of its events' data. Add them to the agent's `events`, if a person may send those events too. */
  readonly eventSchemas: Schemas;
  /** Only a type. */
  readonly picks?: Event;
};

type PlainOf<Event> = Event extends { type: infer Type; data: infer Data extends Record<string, unknown> }
  ? { type: Type } & Omit<Data, 'type'>
  : Event;

/**
 * The events that a decision sends, for a machine's `types`. `Plain` is `true` for a `plain` agent.
 *
 * @example
 * types: agentTypes<Ticket, typeof events, DecisionEvent<typeof route>>()
 */
export type DecisionEvent<
  Of extends { readonly picks?: EventObject },
  Plain extends boolean = false,
> = Plain extends true ? PlainOf<NonNullable<Of['picks']>> : NonNullable<Of['picks']>;

/**
 * Lets a language model pick one of the events that the invoking machine's present state allows. The machine then takes
 * that event, exactly once. The policy must allow the tool `name`.
 *
 * @example
 * const route = defineDecision({
 *   name: 'ticket.route',
 *   model: openai('gpt-5'),
 *   input: z.object({ text: z.string() }),
 *   events: {
 *     refund: { description: 'Pay the customer back.', data: z.object({ euros: z.number() }) },
 *     escalate: { description: 'Hand the ticket to a person.' },
 *   },
 * });
 */
export function defineDecision<
  Events extends DecisionChoices,
  Input extends ZodType = ZodType,
  Services = Record<string, UntypedService>,
>(options: DecisionOptions<Events, Input, Services>): Decision<EventOf<Events>, input<Input>, SchemasOf<Events>> {
  const owner = ownerOf(options, 'decision', 'defineDecision');
  const model = modelCallOf(owner, options, { events: rules.object });
  const choices = new Choices(owner, options.events);
  const machine = decisionMachine(decisionTool(model, choices, options.input), choices, model.budget);
  const schemas = Object.entries(options.events).map(([type, { data }]) => [type, data ?? z.unknown().optional()]);
  return Object.assign(machine, { eventSchemas: Object.fromEntries(schemas) });
}

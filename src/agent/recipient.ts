// The types by which `tell`, `ask`, `startActor` and `broadcast` check what they send to an agent that they are given.
import type { AnyStateMachine, InputFrom } from 'xstate';
import type { input, output, ZodType } from 'zod';
import type { EventInput } from '../event/cloud-event.js';
import type { EventSchemas, InputsOf, PlainInputsOf } from './agent-types.js';
import type { PlainEvent } from './plain.js';

/**
 * An agent, or those of its settings that a sender needs. Two agents cannot each be defined in terms of the other, so
 * one that is to be named before it exists has these settings in an object of their own.
 *
 * @example
 * const stockApi = { name: 'stock', events, replies } as const;
 * export const stock = defineAgent({ ...stockApi, machine });
 */
export interface AgentApi {
  readonly name: string;
  readonly plain?: boolean;
  readonly input?: ZodType | undefined;
  readonly events?: EventSchemas;
  readonly replies?: EventSchemas;
  readonly machine?: AnyStateMachine;
}

export type Recipient = string | AgentApi;

export const nameOf = (agent: Recipient): string => (typeof agent === 'object' ? agent?.name : agent);

type SchemasOf<To> = To extends { events: infer Schemas extends EventSchemas } ? Schemas : EventSchemas;
type MachineOf<To> = To extends { machine: infer Machine extends AnyStateMachine } ? Machine : AnyStateMachine;

export type EventTo<To> = To extends string
  ? EventInput | PlainEvent
  : To extends { plain: true }
    ? PlainInputsOf<MachineOf<To>, SchemasOf<To>>
    : InputsOf<SchemasOf<To>>;

export type InputTo<To, Otherwise> = To extends { input: infer Schema extends ZodType }
  ? input<Schema>
  : To extends { machine: infer Machine extends AnyStateMachine }
    ? unknown extends InputFrom<Machine>
      ? Otherwise
      : InputFrom<Machine>
    : Otherwise;

/** The types of an agent's events. */
export type TypeTo<To> = Extract<EventTo<To>, { type: string }>['type'];

/** What an agent replies to an event of this type, as far as its `replies` say. */
export type ReplyFrom<To, Type> = To extends { replies: infer Replies }
  ? Type extends keyof Replies
    ? output<Replies[Type]>
    : unknown
  : unknown;

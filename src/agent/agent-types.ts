import type { AnyStateMachine, EventFromLogic, EventObject } from 'xstate';
import type { input, output, ZodType } from 'zod';
import type { CloudEvent, EventInput } from '../event/cloud-event.js';
import type { APPROVAL_PENDING, ApprovalPendingData } from './approval.js';

/** The zod schema of `data`, by event type. */
export type EventSchemas = Record<string, ZodType>;

/** The events that a machine takes, with `data` as its schema puts it out. */
export type EventsOf<Schemas extends EventSchemas> = {
  [Type in keyof Schemas & string]: CloudEvent<Type, output<Schemas[Type]>>;
}[keyof Schemas & string];

/**
 * An object of the `cloudevents` package, whose `type` is only known to be a string. Were `type` named here, an event
 * whose own is a union would have to fit this too, since TypeScript checks it against every member that its type matches.
 */
type SdkEvent<Data> = { data?: Data; cloneWith: unknown };

/** The events that may be sent to an agent, with `data` as its schema takes it in. */
export type InputsOf<Schemas extends EventSchemas> = string extends keyof Schemas
  ? EventInput
  : {
      [Type in keyof Schemas & string]:
        | (EventInput<Type, input<Schemas[Type]>> &
            (undefined extends input<Schemas[Type]> ? unknown : { data: input<Schemas[Type]> }))
        | SdkEvent<input<Schemas[Type]>>;
    }[keyof Schemas & string];

/** The events that may be sent to a `plain` agent: those of its schemas, and the machine's own for other types. */
export type PlainInputsOf<Machine extends AnyStateMachine, Schemas extends EventSchemas> = string extends keyof Schemas
  ? EventFromLogic<Machine>
  :
      | { [Type in keyof Schemas & string]: { type: Type } & FieldsOf<input<Schemas[Type]>> }[keyof Schemas & string]
      | (string extends EventFromLogic<Machine>['type']
          ? never
          : Exclude<EventFromLogic<Machine>, { type: keyof Schemas }>);

/** zod types an object with no fields as one that may have none, which would rule out `type`. */
type FieldsOf<Data> = Data extends Record<string, never> ? unknown : Data;

/** What a machine gives to XState's `emit`. */
export interface EmittedEvent extends EventInput {
  /** The NATS subject to publish on, in place of the event's type. */
  topic?: string | undefined;
}

// XState gives a named action every event of the machine. If this one lacked their fields, no such action could read one.
type ApprovalPending<Schemas extends EventSchemas> = CloudEvent<
  typeof APPROVAL_PENDING,
  [Extract<EventsOf<Schemas>['data'], object>] extends [never]
    ? ApprovalPendingData
    : ApprovalPendingData & Extract<EventsOf<Schemas>['data'], object>
>;

export interface AgentTypes<Context, Schemas extends EventSchemas, Internal extends EventObject, Input, Output> {
  context: Context;
  input: Input;
  output: Output;
  events: EventsOf<Schemas> | ApprovalPending<Schemas> | Internal;
  emitted: EmittedEvent;
}

/**
 * Types a machine's context, each event's `data`, its input and its output. `Internal` adds the events that it raises
 * itself, or gets from its children.
 *
 * @example
 * setup({ types: agentTypes<{ count: number }, typeof events>() }).createMachine({ ... })
 */
export function agentTypes<
  Context,
  Schemas extends EventSchemas = EventSchemas,
  Internal extends EventObject = never,
  Input = { key: string },
  Output = unknown,
>(): AgentTypes<Context, Schemas, Internal, Input, Output> {
  return {} as AgentTypes<Context, Schemas, Internal, Input, Output>;
}

import type { StateValue } from 'xstate';
import { LATEST_DATE_MS, rfc3339 } from '../base/clock.js';
import type { ErrorCode } from '../base/errors.js';
import type { CloudEvent } from '../event/cloud-event.js';
import { nameOfRef } from '../event/decode-value.js';
import { ROOT } from '../statechart/tree.js';
import type { Actor } from './actor.js';
import { type ActorRecord, decodeActor } from './actor-record.js';
import { type ChildList, named, type StoredChild } from './children.js';
import type { MailboxState } from './mailbox.js';
import { type ActorStatus, statusOf } from './status.js';

/** A child as `inspect` shows it. A call has only `src` and `status`, and what came of it. */
export interface ChildView {
  src: string;
  status: 'active' | 'done' | 'error' | 'stopped';
  value?: StateValue;
  context?: unknown;
  output?: unknown;
  children?: Record<string, ChildView>;
}

/** An actor as `inspect` shows it. */
export interface ActorView<Value = StateValue, Context = unknown, Output = unknown> {
  status: ActorStatus;
  value: Value;
  context: Context;
  /** The machine's `output`, once it is done. */
  output?: Output;
  /** Those of its active states. */
  tags: string[];
  /** What it has invoked or spawned, by id. */
  children: Record<string, ChildView>;
  /** Its latest events, oldest first, if its agent sets `remember`. */
  recent?: CloudEvent[];
  /** Why the turn of the timer or result with the event type `type` fails. `since` is in RFC 3339. */
  failure?: { code: ErrorCode; reason: string; stack?: string; type: string; since: string; attempts: number };
  /** Why the present code cannot run it, or cannot take its next event. Its state and mail are kept. */
  parked?: string;
  /** Its supervisor has stopped it. */
  stopped?: true;
  /** From `watch` and `waitFor`: what a running call last gave to `context.progress`. */
  progress?: unknown;
  /** With `details`: its deadlines, in RFC 3339. */
  timers?: { id: string; at: string }[];
  /** With `details`: the calls and asks that are under way. */
  calls?: { id: string; src: string }[];
  /** With `details`: the number of events that wait for it. */
  mail?: number;
}

/** An actor as `actors` lists it. */
export interface ActorSummary
  extends Pick<ActorView<StateValue, Record<string, unknown>>, 'status' | 'value' | 'context'> {
  agent: string;
  key: string;
}

/** An actor as the turn of an event has left it. */
export type Applied<View extends ActorView<unknown> = ActorView> = Pick<
  View,
  'status' | 'value' | 'context' | 'output' | 'tags'
> & {
  /** Whether a transition took the event. */
  handled: boolean;
};

/** What can be shown of an actor whose turn has just ended. */
export function stateOf({
  position,
  context,
  output,
}: Pick<Actor, 'position' | 'context' | 'output'>): Omit<Applied, 'handled'> {
  const { done, value, tags } = position!;
  return { status: done ? 'done' : 'active', value, context, tags: [...tags], ...(done && { output }) };
}

/** A record with each actor reference as a name. */
export function readRecord(key: string, text: string): ActorRecord {
  return decodeActor(text, (number, id) => nameOfRef(number, number === ROOT ? key : id));
}

export const storedStatus = (record: ActorRecord, mailbox: MailboxState | undefined): ActorStatus =>
  statusOf(false, record[3]?.doneAt !== undefined, mailbox);

/** The part of a view that needs no agent code: all but the tags, and whether the actor is parked. */
export function viewOf(
  record: ActorRecord,
  mailbox: MailboxState | undefined,
  details: boolean,
): Omit<ActorView, 'tags'> {
  const [, { value }, context, { doneAt, output, timers = [], calls = [] } = {}, tree] = record;
  const members = new Map(tree?.members.map((member) => [member.number, member]));
  const view: Omit<ActorView, 'tags'> = {
    status: storedStatus(record, mailbox),
    value,
    context,
    children: childViews(tree?.children ?? [], members),
  };
  if (doneAt !== undefined) view.output = output;
  if (mailbox?.stopped) view.stopped = true;
  if (view.status === 'parked') view.parked = mailbox!.awaits!.reason;
  if (mailbox?.failed) {
    const { code, reason, stack, type, since, attempts } = mailbox.failed;
    view.failure = { code: code as ErrorCode, reason, ...(stack && { stack }), type, since: rfc3339(since), attempts };
  }
  if (!details) return view;
  return {
    ...view,
    timers: timers.flatMap(({ id, at }) => (at === null ? [] : { id, at: rfc3339(Math.min(at, LATEST_DATE_MS)) })),
    calls: calls.map(({ id, src }) => ({ id, src })),
    mail: [...(mailbox?.types ?? [])].reduce((sum, [type, count]) => sum + (type === '' ? 0 : count), 0),
  };
}

function childViews(list: ChildList, members: ReadonlyMap<number, StoredChild>): Record<string, ChildView> {
  const views = named(list, (number) => members.get(number)!).map(([, child]): [string, ChildView] => {
    const { id, src, snapshot, position } = child;
    const view: ChildView = { src, status: snapshot?.status ?? 'active' };
    const context = child.context ?? snapshot?.context;
    if (position) Object.assign(view, { value: position.value, children: childViews(child.children ?? [], members) });
    if (context !== undefined) view.context = context;
    if (view.status === 'done') view.output = position ? child.output : snapshot?.output;
    return [id, view];
  });
  return Object.fromEntries(views);
}

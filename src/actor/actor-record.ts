import { CallboardError } from '../base/errors.js';
import { decodeValue, type FindRef } from '../event/decode-value.js';
import { encodeValue } from '../event/encode-value.js';
import type { StoredPosition } from '../statechart/chart.js';
import { isInline } from '../statechart/inline-logics.js';
import type { Actor, Call } from './actor.js';
import { askId } from './asks.js';
import { encodeTree, type StoredTree } from './children.js';
import type { ReplyAddress } from './mail.js';

const MAX_ACTOR_BYTES = 8 * 2 ** 20;

export type Extras = Partial<
  Pick<Actor, 'timers' | 'calls' | 'asks' | 'remembered' | 'started' | 'cronAt' | 'doneAt' | 'output'>
>;

export type ActorRecord = [
  version: number,
  position: StoredPosition,
  context: Record<string, unknown>,
  extras?: Extras,
  tree?: StoredTree,
];

/** Throws, naming the value, if the actor's state cannot be stored. */
export function encodeActor(actor: Actor): string {
  const { timers, calls, asks, remembered, started, cronAt, doneAt, tree } = actor;
  let rest = encodeValue(actor.context, 'context');
  if (timers || calls || asks || remembered || started || cronAt || tree || doneAt !== undefined) {
    const present: Extras = {};
    if (timers) present.timers = timers;
    if (calls) present.calls = calls;
    if (asks) present.asks = asks;
    if (remembered) present.remembered = remembered;
    if (started) present.started = started;
    if (cronAt) present.cronAt = cronAt;
    if (doneAt !== undefined) Object.assign(present, { doneAt, output: actor.output });
    rest += `,${encodeValue(present, 'actor')}`;
    const children = tree && encodeTree(actor, rest);
    if (children) rest += `,${children}`;
  }
  const text = `[${actor.agent.definition.version},${actor.position!.stored},${rest}]`;
  // Counting the bytes also makes V8 flatten the string, which then takes half the memory of its pieces.
  const bytes = Buffer.byteLength(text);
  if (bytes <= MAX_ACTOR_BYTES) return text;
  throw new CallboardError(
    'LIMIT_EXCEEDED',
    `the actor's state would take ${bytes} bytes; the limit is ${MAX_ACTOR_BYTES}. Keep less in context, or use more actors.`,
  );
}

export function decodeActor(text: string, findRef?: FindRef): ActorRecord {
  const record = decodeValue<ActorRecord>(text, findRef);
  if (record.length === 4) fromFormat1(record);
  return record;
}

/** Converts a format 1 record, which has only the latest ask and no members: each call named its invoke instead. */
function fromFormat1(record: ActorRecord): void {
  const extras = record[3] as Extras & { replyTo?: ReplyAddress };
  const { replyTo } = extras;
  if (replyTo) extras.asks = [replyTo];
  if (!extras.calls) return;
  const old = extras.calls as (Call & { invokeId: string })[];
  const members = old.map(({ invokeId: id, src }, index) => {
    return { number: index + 1, id, src, kind: 'promise', parent: 0, invoked: true } as const;
  });
  extras.calls = old.map(({ id, src }, index) => ({
    id,
    src,
    child: index + 1,
    ...(isInline(src) && { name: src }),
    ...(replyTo && { ask: askId(replyTo) }),
  }));
  record[4] = { count: members.length, children: members.map(({ number }) => number), members };
}

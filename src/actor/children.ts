// The stored form of an actor's children.
import type { RefAddress } from '../event/actor-ref.js';
import { encodeValue, refsIn } from '../event/encode-value.js';
import type { StoredPosition } from '../statechart/chart.js';
import type { LogicKind, LogicSnapshot, MachineLogic, Print } from '../statechart/logic.js';
import type { Children, Member } from '../statechart/member.js';
import { ROOT, type Tree } from '../statechart/tree.js';
import type { Actor } from './actor.js';

/** Members by number. A member that its parent lists under a name other than its id is paired with that name. */
export type ChildList = (number | [name: string, number: number])[];

export interface StoredChild {
  number: number;
  id: string;
  src: string;
  kind?: LogicKind;
  /** A fingerprint of the logic, if that was given inline as an object. It finds the logic again after a deploy. */
  print?: Print;
  parent: number;
  /** Absent while it runs. */
  phase?: 'new' | 'ended';
  invoked?: true;
  syncSnapshot?: true;
  systemId?: string;
  /** The `systemId` is registered, and leads to this member. */
  registered?: true;
  /** Absent for a call or a machine that is active. */
  snapshot?: LogicSnapshot;
  // For a machine.
  position?: StoredPosition;
  context?: Record<string, unknown>;
  output?: unknown;
  input?: unknown;
  children?: ChildList;
}

export interface StoredTree {
  count: number;
  namedByNumber?: true;
  children: ChildList;
  /** Parents first. */
  members: StoredChild[];
}

function listed(children: Children): ChildList {
  const list: ChildList = [];
  for (const name in children) {
    const { id, number } = children[name]!;
    list.push(name === String(id) ? number : [name, number]);
  }
  return list;
}

/** Resolves a list to pairs of name and child. `find` looks a child up by its number. */
export function named<Child extends { id: string }>(
  list: ChildList,
  find: (number: number) => Child,
): [string, Child][] {
  return list.map((each) => (typeof each === 'number' ? [find(each).id, find(each)] : [each[0], find(each[1])]));
}

/**
 * Encodes the actor's tree, or returns `undefined` if the actor no longer needs one. Ended children that nothing refers
 * to are removed here. `ownText` is the rest of the actor's record, which is searched for such references.
 */
export function encodeTree(actor: Actor, ownText: string): string | undefined {
  const tree = actor.tree!;
  dropUnused(tree, ownText);
  if (tree.members.size === 0 && !tree.namedByNumber && !actor.timers?.some(({ to }) => to)) {
    actor.tree = undefined;
    return undefined;
  }
  const members: string[] = [];
  for (const member of tree.members.values()) members.push(textOf(member, tree));
  const namedByNumber = tree.namedByNumber ? '"namedByNumber":true,' : '';
  tree.storedChildren ??= JSON.stringify(listed(tree.children));
  return `{"count":${tree.count},${namedByNumber}"children":${tree.storedChildren},"members":[${members.join()}]}`;
}

function allRun({ members }: Tree): boolean {
  for (const { phase } of members.values()) if (phase !== 'running') return false;
  return true;
}

function dropUnused(tree: Tree, ownText: string): void {
  if (allRun(tree)) return;
  const kept = new Set<Member>();
  for (const name in tree.children) kept.add(tree.children[name]!);
  for (const member of tree.members.values())
    if (member.phase === 'running' || tree.isRegistered(member)) kept.add(member);
  if (kept.size === tree.members.size) return;
  const keep = (number: number): void => {
    const member = tree.members.get(number);
    if (member) kept.add(member);
  };
  refsIn(ownText).forEach(keep);
  for (const member of kept) {
    keep(member.parent?.number ?? ROOT);
    for (const name in member.children) keep(member.children[name]!.number);
    refsIn(textOf(member, tree)).forEach(keep);
  }
  for (const member of tree.members.values()) if (!kept.has(member)) tree.members.delete(member.number);
}

function textOf(member: Member, tree: Tree): string {
  member.stored ??= encodeMember(member, tree);
  return member.stored;
}

function encodeMember(member: Member, tree: Tree): string {
  const { number, id, src, logic, phase, systemId, snapshot, state } = member;
  const children = listed(member.children);
  const head: Record<string, unknown> = {
    number,
    id,
    src,
    kind: logic?.kind,
    print: (member.parent?.logic as MachineLogic | undefined)?.inline?.printOf(src),
    parent: member.parent?.number ?? ROOT,
    phase: phase === 'running' ? undefined : phase,
    invoked: member.invoked || undefined,
    syncSnapshot: member.syncSnapshot || undefined,
    systemId,
    registered: tree.isRegistered(member) || undefined,
    children: children.length > 0 ? children : undefined,
  };
  // Joined, they are one string. Added up, they would stay a tree of pieces, for every save of the actor to walk.
  const pieces = [JSON.stringify(head).slice(0, -1)];
  const add = (name: string, value: unknown): void => {
    if (value !== undefined) pieces.push(`,"${name}":`, encodeValue(value, `children[${JSON.stringify(id)}].${name}`));
  };
  if (snapshot.status !== 'active' || snapshot.context !== undefined || logic?.kind === 'transition') {
    add('snapshot', snapshot);
  }
  if (state) {
    pieces.push(',"position":', state.position.stored);
    add('context', state.context);
    add('output', state.output);
    try {
      add('input', member.input);
    } catch {
      // An input that cannot be stored is left out. That loses nothing that the machine kept, or encoding its context
      // would have thrown above.
    }
  }
  pieces.push('}');
  return pieces.join('');
}

/** The ids of the root's invokes that the actor waits for: each is a call or an ask, or has one below it. */
export function waitsOf({ calls, tree }: Pick<Actor, 'calls' | 'tree'>): string[] | undefined {
  if (calls === undefined) return undefined;
  const waits = new Set<string>();
  for (const call of calls) {
    let member = call.lasting ? undefined : tree!.members.get(call.child);
    while (member?.phase === 'running' && member.parent!.number !== ROOT) member = member.parent;
    if (member?.phase === 'running' && member.invoked) waits.add(member.id);
  }
  return waits.size > 0 ? [...waits] : undefined;
}

/** The member that each `systemId` names, in a form that can be stored with a call. */
export function systemIdsOf({ bySystemId }: Tree): Map<string, RefAddress> {
  return new Map(Array.from(bySystemId, ([systemId, { number, id }]) => [systemId, [number, id]]));
}

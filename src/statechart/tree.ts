import type { MachineState } from './chart.js';
import { type Children, Member, NO_CHILDREN, type Registry, type Surroundings } from './member.js';

/** The number of the member that is the agent's own machine. */
export const ROOT = 0;

/** All that a statechart keeps for one actor. */
export interface ChartState extends MachineState {
  readonly key: string;
  /** Absent until the actor has a child. */
  tree: Tree | undefined;
}

/** The children of one actor, at every depth. */
export class Tree implements Registry {
  /** The root's own, by id. */
  children: Children = NO_CHILDREN;
  /** The text that `children` was last stored as. */
  storedChildren: string | undefined = undefined;
  /** By number. A child that has ended stays while its parent lists it or a context refers to it. */
  readonly members = new Map<number, Member>();
  readonly bySystemId = new Map<string, Member>();
  /** Whether `bySystemId` has changed since calls were last told of it. */
  systemChanged = false;
  /** The last number that was given out. */
  count = ROOT;
  /** Whether an id was made from a number. The count must then outlive the children, so that no id comes twice. */
  namedByNumber = false;

  constructor(private readonly turn: Surroundings) {}

  /** Makes the member if it is not there, so that a stored reference can be read before what it refers to. */
  member(number: number, id: string): Member {
    if (number === ROOT) return this.turn.root;
    let member = this.members.get(number);
    if (member === undefined) {
      member = new Member(this.turn, this, number, id);
      this.members.set(number, member);
    }
    return member;
  }

  register(member: Member): void {
    const { systemId } = member;
    if (!systemId) return;
    if ((this.bySystemId.get(systemId) ?? member) !== member) {
      throw new Error(`the systemId "${systemId}" is taken by a child that is still running`);
    }
    this.bySystemId.set(systemId, member);
    this.systemChanged = true;
    member.stored = undefined;
  }

  isRegistered(member: Member): boolean {
    return member.systemId !== undefined && this.bySystemId.get(member.systemId) === member;
  }

  unregister(member: Member): void {
    if (!this.isRegistered(member)) return;
    this.bySystemId.delete(member.systemId!);
    this.systemChanged = true;
    member.stored = undefined;
  }
}

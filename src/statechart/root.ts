import type { ChartEvent } from './chart.js';
import { type Children, Member, NO_CHILDREN, type Surroundings, Unhandled } from './member.js';
import { type ChartState, ROOT, Tree } from './tree.js';

/** The agent's own machine. One object stands for every actor in turn, so an actor with no children needs none. */
export class Root extends Member {
  declare state: ChartState | undefined;
  readonly #turn: Surroundings;

  constructor(turn: Surroundings) {
    super(turn, undefined, ROOT, '');
    this.#turn = turn;
    this.reset();
  }

  override get id(): string {
    return this.#turn.key;
  }

  override get children(): Children {
    return this.state?.tree?.children ?? NO_CHILDREN;
  }

  override set children(children: Children) {
    const tree = this.tree();
    tree.children = children;
    tree.storedChildren = undefined;
  }

  /** The actor's tree, made if need be. */
  tree(): Tree {
    const state = this.state!;
    state.tree ??= new Tree(this.#turn);
    return state.tree;
  }

  /** The way of every event from outside. Returns whether it enabled a transition. */
  take(event: ChartEvent): boolean {
    let taken: boolean;
    this.busy = true;
    try {
      taken = this.takeEvent(event);
    } catch (error) {
      return this.#turn.fail(error instanceof Unhandled ? error.error : error);
    }
    if (this.#turn.untidy) {
      this.update();
      this.flush();
    }
    this.busy = false;
    return taken;
  }

  /** Leaves nothing of one actor's turn for the next. */
  reset(): void {
    this.phase = 'running';
    this.snapshot = { status: 'active' };
    this.busy = false;
    this.next = 0;
    this.input = this.output = this.expected = this.earlierChildren = undefined;
    if (this.deferred.length > 0) this.deferred = [];
    if (this.inbox.length > 0) this.inbox = [];
  }
}

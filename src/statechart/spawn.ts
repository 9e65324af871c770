import { quote } from '../base/errors.js';
import type { ChartEvent } from './chart.js';
import { evaluate } from './internals.js';
import { MAX_CHILDREN, MAX_DEPTH, tooDeep, tooManyChildren } from './limits.js';
import type { MachineLogic } from './logic.js';
import type { Macrostep } from './macrostep.js';
import type { Member } from './member.js';
import { missing, type Site, unsupported } from './refusals.js';

export interface ChildOptions {
  id?: string | undefined;
  systemId?: string | undefined;
  input?: unknown;
  syncSnapshot?: boolean | undefined;
}

/** Makes a child of the member whose actions are running. Its parent is still to list it and to start it. */
export function createChild(turn: Macrostep, site: Site, given: unknown, options: ChildOptions): Member {
  const parent = turn.self;
  const machine = parent.logic as MachineLogic;
  const src = typeof given === 'string' ? given : machine.srcOf(given as object);
  if (src === undefined) {
    throw unsupported(
      site,
      'spawns a logic that could not be found again after a restart',
      'List it in `actors` in `setup()`',
    );
  }
  const logic = machine.child(src);
  if (logic === undefined) throw missing(site, 'actor', src);
  const tree = turn.root.tree();
  if (parent.depth >= MAX_DEPTH) throw tooDeep(turn.owner, src);
  if (tree.members.size >= MAX_CHILDREN) throw tooManyChildren(turn.owner, src);
  const { id, systemId, input, syncSnapshot } = options;
  if (id != null && typeof id !== 'string' && typeof id !== 'number') {
    throw new TypeError(`the id of a child must be a string, not ${quote(id)}`);
  }

  const child = tree.member(++tree.count, id ?? '');
  if (id == null) {
    child.id = child.sessionId;
    tree.namedByNumber = true;
  }
  child.logic = logic;
  child.src = src;
  child.parent = parent;
  child.systemId = systemId || undefined;
  child.syncSnapshot = Boolean(syncSnapshot);
  tree.register(child);
  child.prepare(input);
  if (child.snapshot.status !== 'active') tree.unregister(child);
  return child;
}

/** The `spawn` that XState hands to `assign` and to a context function. */
export function spawner(turn: Macrostep, site: Site, context: unknown, event: ChartEvent) {
  return (src: unknown, options: ChildOptions = {}): Member => {
    turn.effects();
    const { self } = turn;
    const input = typeof src === 'string' ? evaluate(options.input, { context, event, self }) : options.input;
    const child = createChild(turn, site, src, { ...options, input });
    self.editChildren()[child.id] = child;
    self.defer(() => child.start());
    return child;
  };
}

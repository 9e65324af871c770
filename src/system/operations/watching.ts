import { partitionOf } from '../../agent/keys.js';
import { checkSettings, either, rules } from '../../base/settings.js';
import type { Backend } from '../node/backend.js';
import { ACTOR, STATE, WAITING } from './arguments.js';
import { Following } from './following.js';
import { checkKnown } from './known-states.js';
import type { Table } from './operation.js';

export const CONDITION = { state: either(STATE, rules.function) };

const all = new WeakMap<Backend, Following>();

function followingOf(backend: Backend, agent: string, key: string): Following {
  const { program, input, sender } = backend;
  sender.checkActor(agent, key);
  const following =
    all.get(backend) ??
    new Following({
      clock: program.deps.clock,
      newId: program.newId,
      run: (key, command, options) => input.run(partitionOf(key, program.partitions.length), command, options),
    });
  all.set(backend, following);
  return following;
}

const STREAMS = {
  params: ACTOR,
  options: { signal: rules.object },
  effect: 'reads',
  streams: true,
  waits: true,
  right: 'view',
} as const;

/** The operations that follow an actor as it changes. */
export const WATCHING_OPERATIONS: Table<'watch' | 'turns' | 'drafts' | 'waitFor'> = {
  watch: {
    ...STREAMS,
    http: 'GET /api/watch',
    run: (backend, agent, key, options) => followingOf(backend, agent, key).watch({ agent, key }, options),
  },
  turns: {
    ...STREAMS,
    http: 'GET /api/turns',
    run: (backend, agent, key, options) => followingOf(backend, agent, key).turns({ agent, key }, options),
  },
  drafts: {
    ...STREAMS,
    http: 'GET /api/drafts',
    run: (backend, agent, key, options) => followingOf(backend, agent, key).drafts({ agent, key }, options),
  },
  waitFor: {
    params: { ...ACTOR, state: STATE },
    options: WAITING,
    effect: 'reads',
    waits: true,
    right: 'view',
    http: 'POST /api/wait-for',
    run(backend, agent, key, state, options = {}) {
      checkSettings('INVALID_OPTION', 'waitFor', { state }, CONDITION, ['state']);
      const check = () => checkKnown(backend, 'waitFor', { agent, state: state as string });
      return followingOf(backend, agent, key).waitFor({ agent, key }, state, options, check);
    },
  },
};

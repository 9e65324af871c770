import type { Backend } from '../node/backend.js';
import { ACTING, ACTOR } from './arguments.js';
import type { Table } from './operation.js';
import { partitionFor } from './routing.js';

async function purge(backend: Backend, agent: string, key: string, caller: string | undefined): Promise<void> {
  const { sender, input, program } = backend;
  sender.checkActor(agent, key);
  const home = partitionFor(backend, key);
  const others = program.partitions.filter((partition) => partition !== home);
  // The actor's own partition comes last. So once the actor is gone, the rest is sure to follow, whatever dies.
  await Promise.all(others.map((partition) => input.run(partition, { op: 'purge', agent, key })));
  await input.run(home, { op: 'purge', agent, key, caller });
  await Promise.all(program.partitions.map((partition) => input.run(partition, { op: 'awaitPurges' })));
}

/** The operations that erase an actor: its records, and then their bytes. */
export const ERASING_OPERATIONS: Table<'purge' | 'compact'> = {
  purge: {
    params: ACTOR,
    options: ACTING,
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/purge',
    run: (backend, agent, key, { caller } = {}) => purge(backend, agent, key, caller),
  },
  compact: {
    effect: 'changes',
    waits: true,
    right: 'operate',
    http: 'POST /api/compact',
    async run({ input, program }) {
      await Promise.all(program.partitions.map((partition) => input.run(partition, { op: 'compact' })));
      await input.dropAllStaleCaches?.();
    },
  },
};

import { expect, it } from 'vitest';
import { assign, createMachine } from 'xstate';
import { defineAgent } from '../../src/agent/define-agent.js';
import { realClock } from '../../src/base/clock.js';
import { type Deferred, deferred } from '../../src/base/deferred.js';
import { silentLogger } from '../../src/base/log.js';
import { openGate } from '../../src/gate/open-gate.js';
import { Blame } from '../../src/shard/host/blame.js';
import type { LaunchShard } from '../../src/shard/host/shard-thread.js';
import type { Commit } from '../../src/store/store.js';
import { systemOf } from '../../src/system/assembly.js';
import { LocalInput } from '../../src/system/node/local-input.js';
import { Node } from '../../src/system/node/node.js';
import { shardSettings } from '../../src/system/options.js';
import { noTelemetry } from '../../src/telemetry/telemetry.js';
import { inlineShards } from '../../src/testing/inline-shards.js';
import { MemoryStore } from '../../src/testing/memory-store.js';
import { eventually } from '../support/systems.js';

const counter = defineAgent({
  name: 'counter',
  remember: 2,
  machine: createMachine({
    context: { count: 0 },
    tags: 'counting',
    on: { add: { actions: assign({ count: ({ context }) => context.count + 1 }) } },
  }),
});

/** A store whose commits can be held up. */
class SlowStore extends MemoryStore {
  hold: Deferred | undefined;
  waiting = 0;

  override async commit(commits: readonly Commit[]): Promise<void> {
    this.waiting++;
    await this.hold?.promise;
    this.waiting--;
    return super.commit(commits);
  }
}

/** A real node, whose shard dies of a read while `deadly.reads` is above 0. */
async function start() {
  const agents = [counter];
  const store = new SlowStore();
  const shared = { clock: realClock, logger: silentLogger };
  const deadly = { reads: 0 };
  const inline = inlineShards(agents, realClock, store.openFolded);
  const launch: LaunchShard = (given) => {
    const thread = inline(given);
    return {
      ...thread,
      post(message) {
        if (message.type !== 'read' || deadly.reads-- <= 0) return thread.post(message);
        void thread.destroy();
        realClock.soon(() => given.onDeath({ reason: 'ran out of memory', turn: undefined, certain: false }));
      },
    };
  };
  const node = new Node({
    ...shared,
    name: 'callboard',
    agents,
    settings: shardSettings({}, 1),
    shards: 1,
    input: (self) => new LocalInput(self),
    store,
    launch,
    blame: new Blame(),
    gate: await openGate(agents, {}, { ...shared, run: () => {}, telemetry: noTelemetry, watch: false }),
  });
  await node.open();
  node.start();
  return { system: systemOf(node, () => node.destroy()), store, deadly };
}

it('shows a stale read the last commit, and never a turn that is being stored or is yet to be', async () => {
  const { system, store } = await start();
  await system.send('counter', 'a', { type: 'add' });
  const committed = await system.inspect('counter', 'a', { details: true });
  const listed = await system.actors();

  store.hold = deferred();
  const sent = ['a', 'b'].map((key) => system.send('counter', key, { type: 'add' }));
  await eventually(() => expect(store.waiting).toBe(1));
  sent.push(system.send('counter', 'a', { type: 'add' }));
  const fresh = system.inspect('counter', 'a');
  for (let look = 0; look < 10; look++) {
    expect(await system.inspect('counter', 'a', { stale: true, details: true })).toEqual(committed);
    expect(await system.inspect('counter', 'b', { stale: true })).toBeUndefined();
    expect(await system.actors({ stale: true })).toEqual(listed);
  }

  store.hold.resolve();
  await Promise.all(sent);
  expect((await fresh)?.context).toEqual({ count: 3 });
  expect(await system.inspect('counter', 'a', { stale: true })).toEqual(await fresh);
  await system.stop();
});

it.each([false, true])(
  'repeats a read whose shard died, and refuses one that goes on killing (stale: %s)',
  async (stale) => {
    const { system, deadly } = await start();
    await system.send('counter', 'a', { type: 'add' });
    deadly.reads = 2;
    expect((await system.inspect('counter', 'a', { stale }))?.context).toEqual({ count: 1 });

    deadly.reads = Infinity;
    await expect(system.actors({ stale })).rejects.toMatchObject({
      code: 'LIMIT_EXCEEDED',
      message: expect.stringContaining('died 3 times during this read'),
    });
    await system.send('counter', 'a', { type: 'add' });
    expect((await system.stats()).shardRestarts).toBe(5);
    await system.stop();
  },
);

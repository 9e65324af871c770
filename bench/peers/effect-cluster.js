import { join } from 'node:path';
import { NodeCrypto } from '@effect/platform-node';
import { SqliteClient } from '@effect/sql-sqlite-node';
import { Effect, Layer, ManagedRuntime, Ref, Schema } from 'effect';
import { ClusterSchema, Entity, SingleRunner } from 'effect/cluster';
import { Rpc } from 'effect/rpc';
import { counter } from '../features/counter.js';
import { askingPeer } from '../features/peer-asks.js';

const Counter = Entity.make('Counter', [
  // Without this annotation nothing is stored.
  Rpc.make('Tick', { payload: { seq: Schema.Int }, success: Schema.Int }).annotate(ClusterSchema.Persisted, true),
  Rpc.make('Read', { success: Schema.Int }),
]);

const counters = Counter.toLayer(
  Effect.gen(function* () {
    const state = yield* Ref.make(counter.initial);
    const checksum = Effect.map(({ checksum }) => checksum);
    return Counter.of({
      Tick: ({ payload }) => checksum(Ref.updateAndGet(state, (before) => counter.step(before, payload.seq))),
      Read: () => checksum(Ref.get(state)),
    });
  }),
  // An entity's state is only in memory, and would be lost if it idled out between its turns.
  { maxIdleTime: '1 day' },
);

/** The single-process runner, with no network between caller and entity. It stores each request and its reply. */
export async function start({ dataDir }) {
  const runner = SingleRunner.layer().pipe(
    Layer.provide([SqliteClient.layer({ filename: join(dataDir, 'cluster.db') }), NodeCrypto.layerDigest]),
  );
  const runtime = ManagedRuntime.make(Layer.provideMerge(counters, runner));
  const clientFor = await runtime.runPromise(Counter.client);
  return {
    ...askingPeer({
      ask: (key, seq) => runtime.runPromise(clientFor(key).Tick({ seq })),
      checksumOf: (key) => runtime.runPromise(clientFor(key).Read()),
    }),
    stop: () => runtime.dispose(),
  };
}

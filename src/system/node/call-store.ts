import { decodeNotice } from '../../actor/call-record.js';
import { announcement, withinSize } from '../../actor/outputs.js';
import { actorId, partitionOf } from '../../agent/keys.js';
import type { Clock } from '../../base/clock.js';
import { toJsonValue } from '../../event/encode-value.js';
import type { CallStore } from '../../gate/call-store.js';
import { type Commands, partitionMoved } from '../../shard/host/commands.js';
import type { SupervisedShard } from '../../shard/host/supervised-shard.js';
import type { WatchCommand } from '../../shard/watch-commands.js';
import type { Drafts } from './drafts.js';
import type { Input } from './input.js';
import type { Program } from './program.js';

interface Node {
  readonly deps: { clock: Clock; settings: { name: string; partitions: number } };
  readonly program: Program;
  readonly commands: Commands;
  readonly input: Input;
  readonly drafts: Drafts;
  shardOf(partition: number): SupervisedShard | undefined;
}

type Report = WatchCommand & { op: 'progress' };

const AT_ONCE = { stale: true };

/** Connects a node's gate to its partitions. */
export function callStoreOf(node: Node): CallStore {
  const { commands, program, deps } = node;
  const placeOf = ({ key }: { key: string }): number => partitionOf(key, deps.settings.partitions);
  /** By call, while a report is on its way to the actor's watchers: the latest that has come since, if any. */
  const reports = new Map<string, Report | undefined>();
  async function showProgress(first: Report): Promise<void> {
    const { callId } = first;
    if (reports.has(callId)) return void reports.set(callId, first);
    for (let report: Report | undefined = first; report; report = reports.get(callId)) {
      reports.set(callId, undefined);
      await commands.run(placeOf(report), report).catch(() => {});
    }
    reports.delete(callId);
  }
  return {
    partitionOf: placeOf,
    step(call, step, waiter) {
      const partition = placeOf(call);
      const shard = node.shardOf(partition);
      if (shard) shard.steps.add(partition, step, waiter);
      else waiter.lost(partitionMoved(partition));
    },
    stepInOrder: (call, step) =>
      node.input.catchUp(placeOf(call)).then(() => commands.run(placeOf(call), { op: 'stepCall', step })),
    signal: (signals) => commands.run(placeOf(signals.call), { op: 'signalCall', ...signals }),
    record: (call, entries) => commands.run(placeOf(call), { op: 'recordCall', call, entries }),
    history: (call, whole) =>
      commands.run(placeOf(call), { op: 'readHistory', actor: actorId(call.agent, call.key), whole }, AT_ONCE),
    waiting: async (partition, ids) =>
      (await commands.run<string[]>(partition, { op: 'readCalls', ids }, AT_ONCE)).map(decodeNotice),
    progress({ id: callId, agent, key, tool }, progress) {
      const env = { newId: program.newId, time: deps.clock.now(), settings: deps.settings };
      const data = { agent, key, tool, callId, progress: toJsonValue(progress, 'progress') };
      const event = announcement(env, 'call.progress', actorId(agent, key), data, 0);
      program.subscriptions.publish(event.subject, withinSize('the progress', event.json));
      showProgress({ op: 'progress', agent, key, callId, text: JSON.stringify(data.progress ?? null) });
      // A later report replaces this one, so it is dropped if NATS is behind or away.
      if (program.broker?.connected && !program.broker.congested) program.broker.publish([event]).catch(() => {});
    },
    actorOf: ({ agent, key }) => ({
      attachments: (query) => commands.run(placeOf({ key }), { op: 'attachments', agent, key, ...query }, AT_ONCE),
      draft: (about) => node.drafts.open(actorId(agent, key), about),
    }),
    owns: (call) => node.input.owns(placeOf(call)),
  };
}

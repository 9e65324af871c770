// biome-ignore-all lint/complexity/useLiteralKeys: the watches read private fields, which TypeScript allows in brackets.
// Rare situations in which a cluster once went wrong. A seed that is pinned for one leads elsewhere when the runtime or
// the simulator changes, and would then pass for nothing. So each has a watch that tells whether it arose, and a
// leaning that makes another seed quick to find.
import { partitionOf } from '../../../src/agent/keys.js';
import { CallboardError } from '../../../src/base/errors.js';
import { Feed } from '../../../src/cluster/feed.js';
import { Gate } from '../../../src/gate/gate.js';
import { GateCall } from '../../../src/gate/gate-call.js';
import { StepWriter } from '../../../src/gate/step-writer.js';
import { Barrier } from '../../../src/partition/barrier.js';
import { SupervisedShard } from '../../../src/shard/host/supervised-shard.js';
import type { Fleet } from './fleet.js';
import { Network } from './network.js';
import type { Leaning } from './plan.js';
import { isLog, Server } from './server.js';
import type { Watch } from './watching.js';

/** Nodes start often, and logs are compacted as soon as they can be. */
const RESTLESS: Leaning = {
  nodes: 3,
  snapshots: { slackBytes: 0, chunkBytes: 6000 },
  actions: { join: 4, crash: 3, pause: 4, cut: 4, wipe: 3, wait: 16 },
};

/** Keys in the partition, of two, that a second node is given. */
const MOVING = [...'abcdefgh'].filter((key) => partitionOf(key, 2) === 1);

const ownerOf = ({ members }: Fleet, key: string) => members.find(({ input }) => input.owns(partitionOf(key, 2)))!;

export const SITUATIONS = {
  /** A partition with mail in its mailboxes is let go while its shard has no thread. */
  mailLeavesDeadShard: {
    leaning: {
      partitions: 2,
      nodes: 2,
      toolTimeoutMs: 9000,
      async opening({ fleet, advance, call }) {
        // The second waits in the mailbox.
        call('a', 8000);
        call('a', 0);
        await advance(200);
        const owner = ownerOf(fleet, 'a');
        owner.network.cut(4000);
        for (let kills = 0; kills < 100; kills++) {
          owner.threads.killAny();
          await advance(50);
        }
      },
    },
    watch(spy, arose) {
      // A shard that has a thread is asked to close the partition.
      let closes = 0;
      const removals = new Set<Promise<void>>();
      spy(SupervisedShard.prototype, 'post', (_, { type }) => void (type === 'close' && closes++));
      spy(SupervisedShard.prototype, 'remove', (shard) => {
        const [held, closesBefore] = [shard.held, closes];
        return (removed) => {
          if (closes === closesBefore && !removals.has(removed)) void removed.then(() => shard.held < held && arose());
          removals.add(removed);
        };
      });
    },
  },

  /** A node finds that input is gone which it has yet to read. Only a partition's next owner can have trimmed that. */
  inputTrimmedByNextOwner: {
    leaning: { ...RESTLESS, faults: { pauseAtRequest: 0.02, slowNetwork: 0.3 } },
    watch: (spy, arose) => spy(Feed.prototype, 'missing', arose),
  },

  /** A node that loads a partition finds that a rival has taken the log and compacted it. */
  logCompactedWhileLoading: {
    leaning: { ...RESTLESS, faults: { pauseAtLoad: 0.4 } },
    watch(spy, arose) {
      spy(
        Network.prototype,
        'read',
        (_, stream, _options, sink) => void (isLog(stream) && spy(sink, 'missing', arose)),
      );
    },
  },

  /** A node asks for the entry that it was told is a log's last, and the owner has compacted that away. */
  logEndCompacted: {
    leaning: { ...RESTLESS, faults: { slowNetwork: 0.3 } },
    watch(spy, arose) {
      const ends = new Set<string>();
      spy(Server.prototype, 'span', (_, stream) => (span) => isLog(stream) && ends.add(`${stream} ${span.last}`));
      spy(Server.prototype, 'get', (_, stream, at) => (entry) => !entry && ends.has(`${stream} ${at}`) && arose());
    },
  },

  /** An attempt that was given up with its partition ends when the partition is back on the same node. */
  lateResultOfAbandonedCall: {
    leaning: {
      partitions: 2,
      nodes: 2,
      toolTimeoutMs: 9000,
      async opening({ fleet, advance, call }) {
        call('a', 8000);
        await advance(200);
        ownerOf(fleet, 'a').network.cut(4000);
        await advance(8500);
      },
    },
    watch(spy, arose) {
      spy(StepWriter.prototype, 'commit', (steps, _move, _entries, reports) => {
        const isBack = steps['gate'].store.owns(steps.call);
        return reports && steps.aborted instanceof CallboardError && isBack ? arose() : undefined;
      });
    },
  },

  /** `idle` looks at a partition whose mail is behind a backoff that is over, and whose wake has not fired. */
  backoffOverBeforeWake: {
    leaning: { actions: { idle: 6 } },
    watch(spy, arose) {
      spy(Barrier.prototype, 'check', (barrier, timersRun) => {
        const { env, mailboxes, wakes } = barrier['partition'];
        // A wake that was due when `idle` was called holds it up in any case.
        if (!timersRun || !barrier['waitsForBackoff'] || wakes.earliestAt <= barrier['time']) return undefined;
        const waiting = [...mailboxes.all()].filter(
          (one) => one.state.head < one.state.tail && !mailboxes.ready.has(one),
        );
        const isOver = waiting.some(({ backoffUntil }) => backoffUntil >= wakes.earliestAt && backoffUntil <= env.time);
        return isOver ? arose() : undefined;
      });
    },
  },

  /** A new shard tells the gate of a running call whose partition is about to move. The call ends, and the move is off. */
  callEndsBeforeMoveIsCalledOff: {
    leaning: {
      partitions: 2,
      nodes: 1,
      toolTimeoutMs: 5000,
      async opening({ fleet, advance, call }) {
        call(MOVING[0]!, 900);
        call(MOVING[1]!, 3000);
        await advance(200);
        fleet.join();
        await advance(400);
        fleet.members[0]!.threads.killAny();
        await advance(1500);
      },
    },
    watch(spy, arose) {
      const running = new Set<GateCall>();
      const toldAgain = new Set<GateCall>();
      spy(GateCall.prototype, 'run', (one) => {
        running.add(one);
        return (ended) => Promise.allSettled([ended]).then(() => running.delete(one));
      });
      spy(Gate.prototype, 'noticeAll', (gate, notices) => {
        const started = notices.filter((call) => call.phase === 'started' && gate.pauses(call)).map(({ id }) => id);
        for (const one of running) if (one.gate === gate && started.includes(one.call.id)) toldAgain.add(one);
        return undefined;
      });
      spy(Gate.prototype, 'resume', (gate, partition) => {
        for (const one of toldAgain) {
          if (one.gate !== gate || gate.store.partitionOf(one.call) !== partition) continue;
          toldAgain.delete(one);
          if (!running.has(one) && !one.steps.aborted && gate.isBusy(partition)) arose();
        }
        return undefined;
      });
    },
  },
} satisfies Record<string, { leaning: Leaning; watch: Watch }>;

export type Situation = keyof typeof SITUATIONS;

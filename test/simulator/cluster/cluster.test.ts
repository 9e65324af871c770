import { describe, expect, it } from 'vitest';
import type { Append, Streams } from '../../../src/nats/streams.js';
import { JOB_FEATURES } from '../jobs/features.js';
import { simulateCluster, simulateSituation } from '../simulate.js';
import type { ClusterSabotage } from './member.js';
import type { Situation } from './situations.js';

const SEEDS = 16;

const appending =
  (append: (streams: Streams, what: Append) => Promise<number | undefined>): ClusterSabotage =>
  (streams) =>
    new Proxy(streams, {
      get: (_, name: keyof Streams) => {
        if (name === 'append') return (what: Append) => append(streams, what);
        return name === 'read' ? streams.read.bind(streams) : streams[name];
      },
    });

const unfenced = appending(async (streams, { after, ...what }) => {
  const sequence = await streams.append(what);
  return after === undefined ? sequence : after + 1;
});

const trustsTimeouts = appending((streams, what) =>
  what.subject.includes('.mail.') ? streams.append(what).catch(() => 0) : streams.append(what),
);

describe('the simulator of a cluster', () => {
  it('finds every guarantee kept, with every kind of fault striking and every feature reached', {
    tags: 'slow',
    timeout: 180_000,
  }, async () => {
    const seen = new Set<string>();
    const wanted = [
      'lostRequest lateRequest lostAcknowledgement slowNetwork failedRead lostPresence lostReply pauseAtRequest',
      'deathAtMessage killShard crash stop join pause cut deploy rollback deposed rang result:succeeded',
      'wipe fillDisk staleCache foreignCache slowCache failedCache warmCache clearedCache snapshot interruptedSnapshot',
      ...JOB_FEATURES,
    ].flatMap((names) => names.split(' '));
    const missing = () => wanted.filter((name) => !seen.has(name));
    for (let seed = 1; seed <= (missing().length > 0 ? 4 * SEEDS : SEEDS); seed++) {
      for (const [name, times] of Object.entries((await simulateCluster(seed)).tally)) if (times > 0) seen.add(name);
    }
    expect(missing()).toEqual([]);
  });

  it.each<[number, string, Situation]>([
    [2, 'counts no mail as pending that left while its shard was dead', 'mailLeavesDeadShard'],
    [39, "takes no trimming by a partition's next owner for lost input", 'inputTrimmedByNextOwner'],
    [2, 'takes no compaction of a log that it is reading for damage', 'logCompactedWhileLoading'],
    [4, "takes no compaction of a log's last entry for damage", 'logEndCompacted'],
    [2, 'audits no late result of an attempt that was given up with its partition', 'lateResultOfAbandonedCall'],
    [71, 'is not idle while a backoff is over and its wake has yet to fire', 'backoffOverBeforeWake'],
    [
      2,
      'audits no unknown outcome for a call that ended while its partition was about to move',
      'callEndsBeforeMoveIsCalledOff',
    ],
  ])('with seed %i, %s', async (seed, _, situation) => {
    const { tally } = await simulateSituation(seed, situation);
    const advice = `Find another with: npm run simulate -- --situation ${situation} --seeds 100`;
    expect(tally[situation], `the seed no longer leads to its situation. ${advice}`).toBeGreaterThan(0);
  });

  it('repeats a seed exactly', async () => {
    const { digest } = await simulateCluster(3);
    expect((await simulateCluster(4)).digest).not.toBe(digest);
    expect((await simulateCluster(3)).digest).toBe(digest);
  });

  it.each([
    ['appends are not fenced', unfenced, /a deposed owner commits nothing/],
    ['mail that timed out is not sent again', trustsTimeouts, /vanished|idle resolved before/],
  ])('fails when %s', { tags: 'slow' }, async (_, sabotage, guarantee) => {
    let message = '';
    for (let seed = 1; seed <= 4 * SEEDS && !guarantee.test(message); seed++)
      message = await simulateCluster(seed, sabotage).then(String, (error: Error) => error.message);
    expect(message).toMatch(guarantee);
    expect(message).toContain('npm run simulate -- --only cluster --seed');
  });
});

import { describe, expect, it } from 'vitest';
import { noCounts } from '../../src/actor/counts.js';
import { TABLES } from '../../src/store/records.js';
import type { Store } from '../../src/store/store.js';
import type { NodeDeps } from '../../src/system/node/node.js';
import { JOB_FEATURES } from './jobs/features.js';
import type { Sabotage } from './process.js';
import { simulate } from './simulate.js';

const SEEDS = 44;

const withCommit = (deps: NodeDeps, commit: Store['commit']): NodeDeps => ({
  ...deps,
  store: { ...deps.store, commit },
});

const acknowledgesEarly: Sabotage = (deps) =>
  withCommit(deps, async (commits) => {
    deps.clock.after(1, () => void deps.store.commit(commits).catch(() => {}));
  });

const forgets =
  (...tables: (keyof typeof TABLES)[]): Sabotage =>
  (deps) => {
    const without = (bytes: Uint8Array): Uint8Array =>
      Buffer.from(
        String(Buffer.from(bytes)).replace(
          new RegExp(`^[${tables.map((table) => TABLES[table]).join('')}].*\n`, 'gm'),
          '',
        ),
      );
    return withCommit(deps, (commits) =>
      deps.store.commit(commits.map((commit) => ({ ...commit, bytes: without(commit.bytes) }))),
    );
  };

/** Hands the host a group's outputs by themselves, ahead of the group's commit. */
const releasesOutputsEarly: Sabotage = (deps) => ({
  ...deps,
  launch(launch) {
    let hidden = false;
    const thread = deps.launch({
      ...launch,
      onMessage(message) {
        if (message.type !== 'group') return launch.onMessage(message);
        const { group } = message;
        const nothing = { commits: [], answers: [], calls: [], counts: noCounts(), progress: { batch: 0, offset: 0 } };
        hidden = true;
        launch.onMessage({ type: 'group', group: { ...group, ...nothing } });
        hidden = false;
        deps.clock.soon(() => launch.onMessage({ type: 'group', group: { ...group, blocks: [] } }));
      },
    });
    return { ...thread, post: (message) => hidden || thread.post(message) };
  },
});

const ignoresDenials: Sabotage = (deps) => {
  const { policy } = deps.gate;
  const decide: typeof policy.decide = async (...asked) => ({ ...(await policy.decide(...asked)), effect: 'allow' });
  return { ...deps, gate: { ...deps.gate, policy: { ...policy, decide } } };
};

/** Hides from the gate how long its consent has waited. */
const trustsOldConsent: Sabotage = (deps) => {
  const { clock } = deps.gate;
  const startedAt = clock.now();
  const frozen = Object.assign(Object.create(clock), { now: () => startedAt, after: clock.after.bind(clock) });
  return { ...deps, gate: { ...deps.gate, clock: frozen } };
};

const neverStopsCallbacks: Sabotage = (deps) => {
  const run: typeof deps.gate.run = (tool, input, { hosting, ...context }, until) =>
    deps.gate.run(
      tool,
      input,
      {
        ...context,
        hosting: hosting && { ...hosting, signal: new AbortController().signal },
      },
      until,
    );
  return { ...deps, gate: { ...deps.gate, run } };
};

/** One flaw can break several guarantees, and which goes first depends on the seed. */
async function firstFailure(sabotage: Sabotage, guarantee: RegExp): Promise<{ seed: number; message: string }> {
  for (let seed = 1; seed <= SEEDS; seed++) {
    const error = await simulate(seed, sabotage).then(
      () => undefined,
      (thrown: Error) => thrown,
    );
    if (error && guarantee.test(error.message)) return { seed, message: error.message };
  }
  throw new Error(`no failure of ${guarantee} in ${SEEDS} seeds`);
}

describe('the simulator', () => {
  it('finds every guarantee kept, with every kind of fault striking and every feature reached', {
    tags: 'slow',
    timeout: 180_000,
  }, async () => {
    const seen = new Set<string>();
    for (let seed = 1; seed <= SEEDS; seed++) {
      for (const [name, times] of Object.entries((await simulate(seed)).tally)) if (times > 0) seen.add(name);
    }
    const wanted = [
      'failedCommit ambiguousCommit slowCommit failedLoad delayedMessage deathAtMessage crashAtCommit crash stop jump',
      'fold duplicate dropped parked backoff rang woke ended OVERTAKEN POSTPONED_TOO_LONG UNSTORABLE_VALUE',
      'approval:approved approval:rejected approval:expired result:retrying result:cancelled result:OUTCOME_UNKNOWN',
      'withdraw result:withdrawn recoveredRun longHistory',
      ...JOB_FEATURES,
    ].flatMap((names) => names.split(' '));
    expect(wanted.filter((name) => !seen.has(name))).toEqual([]);
  });

  it('repeats a seed exactly', async () => {
    const { digest } = await simulate(7);
    expect((await simulate(8)).digest).not.toBe(digest);
    expect((await simulate(7)).digest).toBe(digest);
  });

  it.each([
    ['commits are acknowledged before they are written', acknowledgesEarly, /before its commit/],
    ['outputs are released before their commit', releasesOutputsEarly, /nothing leaves before its commit/],
    ['duplicate marks are not stored', forgets('marks'), /exactly once/],
    ['wakes are not stored', forgets('wakes', 'deadlines'), /timers: /],
    ['the answers to asks are not stored', forgets('answers'), /asks: .* was answered/],
    ['finished actors are not listed for removal', forgets('expiries'), /finished: nothing of a job is left/],
    ['a callback outlives its state', neverStopsCallbacks, /callbacks: /],
    ['consent is not renewed', trustsOldConsent, /consent is fresh/],
    ['recent calls are not stored', forgets('recentCalls'), /limits: /],
    ['the gate ignores the policy', ignoresDenials, /no tool runs without/],
  ])('fails, naming a seed that fails again, when %s', { tags: 'slow' }, async (_, sabotage, guarantee) => {
    const { seed, message } = await firstFailure(sabotage, guarantee);
    expect(message).toContain(`npm run simulate -- --only node --seed ${seed}`);
    await expect(simulate(seed, sabotage)).rejects.toThrow(message);
  });
});

import { describe, expect, it } from 'vitest';
import { createActor } from 'xstate';
import { NumberedEvents } from '../../bench/calls/numbered-events.js';
import { expectedEndState, summarizeActors } from '../../bench/end-state.js';
import { Arrivals } from '../../bench/features/arrivals.js';
import { counter } from '../../bench/features/counter.js';
import { family } from '../../bench/features/family.js';
import { familyModel } from '../../bench/features/family-model.js';
import { actorAt, eventAt } from '../../bench/workload.js';
import { fromRoot, startNode } from '../cli/child.js';

describe("the benchmark's features and interfaces suites", () => {
  it('set an ask against a plain event, and time one over HTTP', { timeout: 120_000 }, async () => {
    const flags = ['--quick', '--only', 'plain-embedded,ask-embedded,http-ask-small', '--json'];
    const { code, stdout, stderr } = await startNode(['--import', 'tsx', fromRoot('bench/main.ts'), ...flags]).ended;
    expect(code, stderr).toBe(0);
    const { interfaces, targets } = JSON.parse(stdout);
    expect(interfaces.contenders[0].perSecond[0]).toBeGreaterThan(0);
    expect(targets.map(({ what, spread }: any) => [what, spread.min > 0])).toEqual([
      ['rate of ask-embedded to plain-embedded', true],
    ]);
  });

  it('fail on a wrong answer, and on a wrong end state', async () => {
    async function check(answers: number[], checksum: number) {
      const events = new NumberedEvents({ ...counter, actors: 1 });
      for (const answer of answers) await events.ask(async () => answer);
      await events.check(async () => ({ checksum }));
    }
    await check([31, 962], 962);
    await expect(check([31, 31], 962)).rejects.toThrow('the answer to ask 1 is 31, not 962');
    await expect(check([31, 962], 31)).rejects.toThrow('the state of actor-0 is { checksum: 31 }');
  });

  it('fail unless each emitted event arrived once', () => {
    const checkAfter = (seqs: number[]) => () => {
      const arrivals = new Arrivals();
      for (const seq of seqs) arrivals.add(seq);
      arrivals.check(2);
    };
    expect(checkAfter([1, 0])).not.toThrow();
    expect(checkAfter([0, 1, 1])).toThrow('3 emitted events arrived for 2');
    expect(checkAfter([0, 0])).toThrow('emitted event 1 did not arrive');
  });

  it('have a model of the parent and its children that agrees with XState', () => {
    // Across the number at which events move on to the next child.
    const batch = { first: 9900, count: 200, probed: true, actors: 3 };
    const actors = Array.from({ length: batch.actors }, () => createActor(family).start());
    for (let seq = batch.first; seq < batch.first + batch.count; seq++)
      actors[actorAt(seq, batch)]!.send(eventAt(seq, batch) as any);
    expect(expectedEndState([batch], familyModel)).toEqual(summarizeActors(actors.map((one) => one.getSnapshot())));
  });
});

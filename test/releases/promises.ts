import type { DeadLetter, System } from 'callboard';
import { createOrchestrator } from 'callboard/llm';
import { expect } from 'vitest';
import { eventually } from '../support/systems.js';
import type { Opened } from './stores.js';

export const logOf = async (system: System<any>, agent: string, key: string): Promise<unknown> =>
  (await system.inspect(agent, key))?.context.log;

export const expectLog = (system: System<any>, agent: string, key: string, log: unknown[]): Promise<void> =>
  eventually(async () => expect(await logOf(system, agent, key), `${agent}/${key}`).toEqual(log));

/** A page of large letters may be shorter than its limit. */
async function allDeadLetters(system: System<any>): Promise<DeadLetter[]> {
  const letters: DeadLetter[] = [];
  for (;;) {
    const page = await system.deadLetters.list(letters.length > 0 ? { after: letters.at(-1)!.id } : {});
    if (page.length === 0) return letters;
    letters.push(...page);
  }
}

const runsFor = ({ runs }: Opened, what: string) => runs.filter((run) => run.what === what);

async function approve({ system, facts }: Opened, agent: string): Promise<string> {
  const approval = facts.approvals.find((one) => one.agent === agent)!;
  expect((await system.approvals.list()).find(({ id }) => id === approval.id)).toMatchObject(approval);
  await system.approvals.decide(approval.id, { approve: true, by: 'ada' });
  return approval.id;
}

/** What a system must do on a store that `fill.js` left. Each holds once for a copy, and needs none of the others. */
export const promises: Record<string, (opened: Opened) => Promise<void>> = {
  async 'keeps contexts with values beyond JSON, and an actor with a long key'({ system }) {
    const values = [new Date(0), new Map([['a', 1n]]), new Set(['é\t\n']), Uint8Array.of(1, 2)];
    expect(await logOf(system, 'diary', 'values')).toEqual([values]);
    expect(await logOf(system, 'diary', 'k'.repeat(700))).toEqual(['long']);
  },

  async 'fires an `after` and a delayed `raise` unprompted, and keeps a later deadline'({ system, facts }) {
    // Unlike `inspect`, listing does not make an actor catch up with its timers.
    await eventually(async () => {
      const alarms = await system.actors({ agent: 'alarm' });
      const logs = Object.fromEntries(alarms.map(({ key, context }) => [key, context.log]));
      expect(logs).toEqual({ after: ['rang'], raise: ['tea'], far: [], faulty: [] });
    });
    const far = await system.inspect('alarm', 'far', { details: true });
    expect(far).toMatchObject({ value: 'setFar', timers: [{ at: facts.farDeadline }] });
  },

  async 'runs an approved tool once, and then takes the postponed mail in order'(opened) {
    const { system } = opened;
    expect(await system.inspect('clerk', 'door', { details: true })).toMatchObject({ context: { log: [] }, mail: 4 });
    expect(runsFor(opened, 'door')).toEqual([]);

    const callId = await approve(opened, 'clerk');

    const log = ['unlock door', 'first', 'second', 'third'];
    await expectLog(system, 'clerk', 'door', log);
    // The last of that mail is another actor's ask for the log.
    await expectLog(system, 'clerk', 'cy', [log]);
    expect(runsFor(opened, 'door')).toEqual([{ tool: 'unlock', what: 'door', callId }]);
  },

  async 'runs an interrupted idempotent call again, under the same id'(opened) {
    await expectLog(opened.system, 'clerk', 'idempotent', ['lookUp price']);
    expect(runsFor(opened, 'price')).toEqual([{ tool: 'lookUp', what: 'price', callId: opened.facts.idempotentCall }]);
  },

  async 'gives OUTCOME_UNKNOWN for any other interrupted call, and does not run it'({ system, runs }) {
    await expectLog(system, 'clerk', 'once', ['OUTCOME_UNKNOWN']);
    await expectLog(system, 'clerk', 'plain', ['OUTCOME_UNKNOWN']);
    expect(runs.filter(({ tool }) => tool === 'charge')).toEqual([]);
  },

  async 'answers each open ask to its own asker, and one whose asker has gone to nobody'({ system }) {
    for (const key of ['west', 'south', 'north']) await system.send('oracle', key, { type: 'answer', data: key });

    await expectLog(system, 'clerk', 'ana', ['north']);
    await expectLog(system, 'clerk', 'ben', ['south']);
    await eventually(async () => expect((await system.inspect('oracle', 'west'))?.value).toBe('idle'));
  },

  async 'delivers an unsent tell and an unsent emit once'({ system }) {
    await expectLog(system, 'diary', 'told', ['by tell']);
    await expectLog(system, 'diary', 'emitted', ['by emit']);

    // A sender's outputs arrive in order, so a repeat of the old ones would come before these.
    await system.send('courier', 'van', { type: 'dispatch', data: 'again' });
    await expectLog(system, 'diary', 'told', ['by tell', 'again']);
    await expectLog(system, 'diary', 'emitted', ['by emit', 'again']);
  },

  async 'takes any unread input once, and ahead of new events'({ system, unread }) {
    await system.send('diary', 'unread', { type: 'note', data: 'new' });
    await expectLog(system, 'diary', 'unread', [...unread, 'new']);
  },

  async 'remembers recent events, and drops a repeat of an old one'({ system }) {
    for (const n of [1, 5, 6])
      await system.send('diary', 'old', { type: 'note', id: `n${n}`, source: '/pen', data: n });

    await expectLog(system, 'diary', 'old', [1, 2, 3, 4, 5, 6]);
    expect((await system.inspect('diary', 'old'))?.recent?.map(({ id }) => id)).toEqual(['n4', 'n5', 'n6']);
  },

  async 'lists the dead letters, replays one, and keeps an actor stopped until a replay'({ system, facts }) {
    const letters = await allDeadLetters(system);
    expect(letters.map(({ id }) => id)).toEqual(facts.deadLetters);
    const letterOf = (key: string, code: string) => letters.find((one) => one.key === key && one.code === code)!;
    expect(letters.find(({ code }) => code === 'INVALID_EVENT')).toMatchObject({ subject: 'notes.malformed' });
    expect(letterOf('overtaken', 'OVERTAKEN')).toMatchObject({ agent: 'clerk', event: { data: 'too late' } });
    expect(letterOf('faulty', 'TURN_FAILED')).toMatchObject({ agent: 'alarm', reason: 'out of order' });
    expect(letterOf('careless', 'TURN_FAILED').reason).toContain('TOOL_EXCEPTION');

    await system.send('pump', 'failed', { type: 'repair' });
    await eventually(async () => expect((await system.inspect('pump', 'failed'))?.value).toBe('sound'));
    await system.deadLetters.replay(letterOf('failed', 'TURN_FAILED').id);
    await expectLog(system, 'pump', 'failed', ['water']);

    await system.send('fuse', 'blown', { type: 'note', data: 'still stopped' });
    await eventually(async () => {
      const newer = await system.deadLetters.list({ after: facts.deadLetters.at(-1)! });
      expect(newer).toMatchObject([{ code: 'ACTOR_STOPPED', event: { data: 'still stopped' } }]);
    });
    await system.deadLetters.replay(letterOf('blown', 'ACTOR_STOPPED').id);
    await expectLog(system, 'fuse', 'blown', ['while stopped']);
  },

  async 'lists the audit records'({ system, facts }) {
    const records = await system.audit.list();
    expect(records.slice(0, facts.audit.length).map(({ id }) => id)).toEqual(facts.audit);
    expect(await system.audit.list({ key: 'paid' })).toMatchObject([
      { kind: 'decision', outcome: 'allow', tool: 'charge', input: { what: 'paid' } },
      { kind: 'execution', outcome: 'started' },
      { kind: 'result', outcome: 'succeeded' },
    ]);
  },

  async 'continues a conversation with its history, and still has its reply'({ system }) {
    const chat = createOrchestrator(system, 'assistant');
    const reply = await chat.handle({ caller: 'ana', id: 'm2', text: 'Again' });

    expect(reply).toMatchObject({ status: 'answered', text: 'Hello | assistant | Again' });
    expect(await chat.reply({ caller: 'ana', id: 'm1' })).toMatchObject({ status: 'answered', text: 'Hello' });
  },

  async 'finishes a message whose tool waited for approval'(opened) {
    await approve(opened, 'assistant');

    const chat = createOrchestrator(opened.system, 'assistant');
    const reply = await chat.reply({ caller: 'ben', id: 'm1' }, { waitMs: 30_000 });
    expect(reply).toMatchObject({ status: 'answered', text: 'Open the gate | assistant | tool' });
    expect(runsFor(opened, 'gate')).toHaveLength(1);
  },
};

/** Under code that fits it, the parked lift takes the result that was held for it, and then its mail. */
export const expectLiftResumed = ({ system }: Opened): Promise<void> =>
  expectLog(system, 'lift', 'parked', ['OUTCOME_UNKNOWN', 'up', 'down']);

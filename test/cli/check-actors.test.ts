import { describe, expect, it } from 'vitest';
import { createMachine, setup } from 'xstate';
import { defineAgent } from '../../src/agent/define-agent.js';
import { checkActors } from '../../src/cli/check/check-actors.js';

const machine = createMachine({ initial: 'idle', states: { idle: {}, pending: {} } });
const doors = (count: number, value: string) =>
  Array.from({ length: count }, (_, key): [string, string] => [
    `door/${value}-${key}`,
    JSON.stringify([1, { value }, { key }]),
  ]);

describe('checkActors', () => {
  it('groups the actors that would be parked, with a count and a few keys', async () => {
    const report = await checkActors(
      [defineAgent({ name: 'door', machine })],
      [...doors(412, 'waiting'), ...doors(5, 'idle')],
      0,
    );
    expect(report).toMatchObject({ ok: false, actors: 417, changes: [] });
    expect(report.problems).toEqual([
      {
        agent: 'door',
        count: 412,
        message: '412 door actors are in `waiting`, which no longer exists',
        examples: ['waiting-0', 'waiting-1', 'waiting-2'],
      },
    ]);
  });

  it('warns of a listed type that nothing takes, and of a pattern that takes every type beside the lists', async () => {
    const warningsOf = async (...subscribe: any[]) => {
      const door = defineAgent({ name: 'door', subscribe, machine: createMachine({ on: { 'door.open': {} } }) });
      return (await checkActors([door], [], 0)).warnings.map(({ message }) => message);
    };
    expect(await warningsOf({ types: ['door.open'] }, 'callboard.actor.failed')).toEqual([]);
    expect(await warningsOf({ types: ['door.opne'] }, 'door.>')).toEqual([
      'agent "door" lists "door.opne" in `types`, and nothing in it takes that type.',
      'agent "door" has `types` on some subjects, but takes every type on "door.>", and so on "door.opne" too.',
    ]);
  });

  it('passes them once a migration moves them', async () => {
    const door = defineAgent({
      name: 'door',
      machine,
      version: 2,
      migrate: ({ context }) => ({ value: 'pending', context }),
    });
    const report = await checkActors([door], doors(2, 'waiting'), 0);
    expect(report).toMatchObject({ ok: true, changes: [{ message: '2 door actors will be migrated from version 1' }] });
  });

  it('fails a migration whose result cannot be stored', async () => {
    const door = defineAgent({
      name: 'door',
      machine,
      version: 2,
      migrate: () => ({ value: 'idle', context: { run() {} } }),
    });
    expect((await checkActors([door], doors(1, 'idle'), 0)).problems[0]!.message).toContain(
      'context.run is a function',
    );
  });

  it('keeps the report short when every actor fails in words of its own', async () => {
    const migrate = ({ context }: any) => {
      throw new Error(`no plan for ${context.key}`);
    };
    const { problems } = await checkActors(
      [defineAgent({ name: 'door', machine, version: 2, migrate })],
      doors(500, 'idle'),
      0,
    );
    expect(problems).toHaveLength(51);
    expect(problems[0]!.message).toBe('450 door actors are unable to run for other reasons');
  });

  it('names every machine that is refused', async () => {
    const agents = ['a', 'b'].map((name) =>
      defineAgent({ name, machine: createMachine({ entry: `misspelt-${name}` }) }),
    );
    const { ok, refused } = await checkActors(agents, [], 0);
    expect(ok).toBe(false);
    expect(refused).toEqual(
      ['a', 'b'].map((agent) => ({ agent, message: expect.stringContaining(`misspelt-${agent}`) })),
    );
  });

  it('names each child machine that is refused, and only warns of one that nothing starts', async () => {
    const broken = (name: string) => createMachine({ entry: `misspelt-${name}` });
    const actors = { one: broken('one'), two: broken('two'), unused: broken('unused') };
    const parent = setup({ actors }).createMachine({ invoke: [{ src: 'one' }, { src: 'two' }] });
    const { ok, refused, warnings } = await checkActors([defineAgent({ name: 'a', machine: parent })], [], 0);
    expect(ok).toBe(false);
    expect(refused.map(({ message }) => /child "(\w+)"/.exec(message)?.[1])).toEqual(['one', 'two']);
    expect(warnings).toEqual([{ agent: 'a', message: expect.stringContaining('child "unused"') }]);
  });

  it("warns of a plain agent's actions and delays that have no implementation", async () => {
    const sketch = createMachine({ entry: 'greet', initial: 'a', states: { a: { after: { soon: 'b' } }, b: {} } });
    const report = await checkActors([defineAgent({ name: 'a', plain: true, machine: sketch })], [], 0);
    expect(report).toMatchObject({
      ok: true,
      warnings: [{ message: expect.stringContaining('the action "greet", the delay "soon"') }],
    });
  });

  it('passes finished actors, whatever has become of their state or their agent', async () => {
    const done = JSON.stringify([1, { value: 'gone' }, {}, { doneAt: 0 }]);
    const records = ['door/a', 'retired/b'].map((id): [string, string] => [id, done]);
    expect(await checkActors([defineAgent({ name: 'door', machine })], records, 0)).toMatchObject({
      ok: true,
      actors: 0,
      finished: 2,
      warnings: [{ agent: 'retired', message: expect.stringContaining('1 retired actor has finished') }],
    });
  });
});

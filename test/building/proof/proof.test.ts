import { defineAgent } from 'callboard';
import { explore, playStory } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import * as agents from '../../../actors/index.js';
import { accessMachine } from '../../../machines/access/machine.js';
import { securityMachine } from '../../../machines/security/machine.js';
import { buildingWorld, STARTS } from './world.js';

const [NOON] = STARTS as [string];

describe('the explorer', () => {
  it.each(STARTS)(
    'finds nothing in the building from %s',
    async (start) => {
      const { calls, crashes, states } = await explore(buildingWorld(start), {
        runs: 30,
        seed: STARTS.indexOf(start) + 1,
      });
      expect(states.access!.neverReached).toEqual([]);
      expect(Object.keys(calls.door_release!).length).toBeGreaterThan(1);
      expect(crashes).toBeGreaterThan(0);
    },
    120_000,
  );
});

const publish = (name: string, subject: string, data = {}, more = {}) => ({
  publish: `citadel.${name}`,
  event: { type: `citadel.${name}`, subject, data },
  ...more,
});
const fire = publish('safety.fire.alarm', 'lab');
const unlock = publish('command.door_unlock', 'lab-east', { duration_seconds: 300 });
const incident = (severity: string) =>
  publish('security.incident', 'a', { incident_id: 'a', location: 'lab', severity });
const late = (tool: string) => ({ tool, will: 'land late', afterMs: 50_000 });
const minutes = (count: number) => ({ advance: count * 60_000 });

const withMachine = (agent: any, machine: any) => (parts: object) => {
  const { name, events, key, mailbox, typedSubjects: subscribe } = agent;
  return {
    agents: {
      ...agents,
      [name]: defineAgent({ name, events, key, mailbox, subscribe, machine: machine.provide(parts) }),
    },
  };
};
const [door, security] = [withMachine(agents.access, accessMachine), withMachine(agents.security, securityMachine)];
const denying = (denied: string) => ({ policy: ({ tool }: any) => ({ effect: tool === denied ? 'deny' : 'allow' }) });

describe('the invariants', () => {
  it.each<[string, RegExp, object, any[]]>([
    ['a release that is not renewed', /is released/, door({ delays: { due: 3_600_000 } }), [fire, minutes(6)]],
    [
      'a late lock that is not undone',
      /is released/,
      door({ actions: { doubt: () => {} } }),
      [late('door_lock'), incident('SEVERITY_HIGH'), fire, minutes(3)],
    ],
    [
      'an unlock in a lockdown',
      /never in a lockdown/,
      door({ guards: { lockedDown: () => false } }),
      [incident('SEVERITY_HIGH'), unlock],
    ],
    [
      'a late release that is not undone',
      /outside a fire/,
      door({ actions: { doubt: () => {} } }),
      [late('door_release'), fire, publish('safety.fire.cleared', 'lab'), minutes(3)],
    ],
    [
      'a lockdown that does not happen',
      /locks a zone down/,
      denying('lockdown_affected_zones'),
      [incident('SEVERITY_HIGH')],
    ],
    [
      'a late escalation',
      /nobody answers/,
      security({ delays: { patience: 360_000 } }),
      [incident('SEVERITY_CRITICAL'), minutes(5)],
    ],
    [
      'an alert that nobody gets',
      /reaches a person/,
      { tools: { alert_security_team: () => ({}) } },
      [incident('SEVERITY_MEDIUM')],
    ],
  ])('catch %s', async (_, invariant, sabotage, story) => {
    await playStory(buildingWorld(NOON), story);
    await expect(playStory(buildingWorld(NOON, sabotage), story)).rejects.toMatchObject({
      invariant: expect.stringMatching(invariant),
    });
  });

  it('hold when a command to the fans lands during a fire', async () => {
    const co2 = publish('telemetry.point', 'lab', { metric: 'co2', value: 1 });
    const story = [{ ...late('set_ventilation'), times: 1 }, co2, fire];
    await expect(playStory(buildingWorld(NOON), story as any)).resolves.not.toThrow();
  });
});

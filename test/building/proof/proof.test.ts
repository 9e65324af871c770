import { defineAgent } from 'callboard';
import { explore, playStory, type WorldMaker } from 'callboard/testing';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';
import * as agents from '../../../actors/index.js';
import { accessMachine } from '../../../machines/access/machine.js';
import { securityMachine } from '../../../machines/security/machine.js';
import { notice } from '../../../machines/security/notice.js';
import { siteMachine } from '../../../machines/site/machine.js';
import { WORLDS } from './world.js';

describe('the explorer', () => {
  it.each(['noon', 'evening', 'night'] as const)(
    'finds nothing in the building at %s',
    { tags: 'slow', timeout: 120_000 },
    async (name) => {
      const seed = Object.keys(WORLDS).indexOf(name) + 1;
      const { calls, crashes, states } = await explore(WORLDS[name](), { runs: 30, seed });
      expect(states.access!.neverReached).toEqual([]);
      expect(Object.keys(calls.door_release!).length).toBeGreaterThan(1);
      expect(crashes).toBeGreaterThan(0);
    },
  );

  it('finds nothing in long incidents', { tags: 'slow', timeout: 120_000 }, async () => {
    const { approvals } = await explore(WORLDS['long incidents'](), { runs: 30 });
    expect(approvals.approved).toBeGreaterThan(0);
  });
});

const publish = (name: string, subject: string, data = {}, more = {}) => ({
  publish: `citadel.${name}`,
  event: { type: `citadel.${name}`, subject, data },
  ...more,
});
const fire = publish('safety.fire.alarm', 'lab');
const unlock = publish('command.door_unlock', 'lab-east', { duration_seconds: 300 });
const incident = (severity: string, incident_id = 'a') =>
  publish('security.incident', incident_id, { incident_id, location: 'lab', severity });
const resolved = publish('security.incident.resolved', 'a', { incident_id: 'a', location: 'lab' });
const approve = { approve: 'lockdown_affected_zones' };
/** As a body's `timestamp`. */
const at = (clock: string) => ({ timestamp: `2030-01-07T${clock}:00Z` });
const forced = (clock: string) => publish('security.door.forced', 'lab-east', at(clock));
const reading = (metric: string, value: number) => publish('telemetry.point', 'lab', { metric, value });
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

/** The machine with one part of its chart replaced, at a path such as `states/resting`. */
function altered({ config, implementations }: any, path: string, part: object) {
  const replace = (node: any, [name, ...rest]: string[]): any =>
    name === undefined ? part : { ...node, [name]: replace(node[name], rest) };
  return createMachine(replace(config, path.split('/')), implementations);
}

const undated = (agent: any, machine: any, type: string) => {
  const name = `citadel.${type}`;
  const schema = agent.events[name].transform((data: object) => ({ ...data, timestamp: undefined }));
  return withMachine({ ...agent, events: { ...agent.events, [name]: schema } }, machine)({});
};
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
    [
      'a lockdown that lasts 1 ms',
      /lasts until/,
      security({ delays: { lockdownTime: 1 } }),
      [incident('HIGH'), minutes(1)],
    ],
    [
      'a lockdown that outlasts its hour',
      /lasts until/,
      security({ delays: { lockdownTime: 3_600_001 } }),
      [incident('HIGH'), minutes(60)],
    ],
    [
      'an approved lockdown that does nothing',
      /an approval leads/,
      withMachine(
        agents.security,
        altered(securityMachine, 'states/incident/states/response/states/lockingDown/invoke/onDone', {
          target: 'reporting',
        }),
      )({}),
      [incident('CRITICAL'), approve],
    ],
    ['a critical lockdown that skips its approval', /with approval/, denying('nothing'), [incident('CRITICAL')]],
    [
      'a door that never hears that a lockdown has ended',
      /nothing is in the way/,
      withMachine(agents.access, altered(accessMachine, 'on/citadel.security.lockdown.lifted', {}))({}),
      [incident('HIGH'), resolved, minutes(1), unlock],
    ],
    [
      'an unlock from before the last lock',
      /an outdated one/,
      undated(agents.access, accessMachine, 'command.door_unlock'),
      [publish('command.door_lock', 'lab-east'), publish('command.door_unlock', 'lab-east', at('11:59'))],
    ],
    [
      'an alert that gives up after its first call',
      /until it has arrived/,
      security({ actors: { notice: altered(notice, 'states/resting', {}) } }),
      [
        { tool: 'alert_security_team', will: 'hang', times: 1 },
        incident('MEDIUM'),
        { crash: 'now', downtimeMs: 4_000_000 },
      ],
    ],
    [
      'a late escalation, although another incident was answered',
      /nobody answers/,
      security({ delays: { patience: 360_000 } }),
      [incident('CRITICAL', 'b'), approve, incident('CRITICAL'), minutes(5)],
    ],
    [
      'an early escalation',
      /nobody is told sooner/,
      security({ delays: { patience: 60_000 } }),
      [incident('MEDIUM'), minutes(1)],
    ],
    [
      'a lockdown that does not happen, after trouble with another',
      /locks a zone down/,
      { policy: ({ input }: any) => ({ effect: input.doors && input.incident_id === 'a' ? 'deny' : 'allow' }) },
      [
        { tool: 'lockdown_affected_zones', will: 'fail', times: 1 },
        incident('HIGH', 'b'),
        minutes(1),
        incident('HIGH'),
      ],
    ],
    [
      'a lockdown that an outdated `resolved` lifts',
      /lasts until/,
      security({ guards: { isInTime: () => true } }),
      [incident('MEDIUM'), minutes(2), incident('HIGH'), { ...resolved, ageMs: 60_000 }],
    ],
    ['lights that stay off in a fire', /lights are on/, { tools: { set_lighting: () => ({}) } }, [fire]],
    [
      'an outdated all-clear that is taken',
      /is released|no lock is sent|lights are on/,
      undated(agents.site, siteMachine, 'safety.fire.cleared'),
      [fire, publish('safety.fire.cleared', 'lab', at('11:59'))],
    ],
    [
      'an outdated alarm that is taken',
      /outside a fire/,
      undated(agents.site, siteMachine, 'safety.fire.alarm'),
      [publish('safety.fire.cleared', 'lab', at('11:59')), publish('safety.fire.alarm', 'lab', at('11:58'))],
    ],
  ])('catch %s', { tags: 'slow' }, async (_, invariant, sabotage, story) => {
    await playStory(WORLDS.noon(), story);
    await expect(playStory(WORLDS.noon(sabotage), story)).rejects.toMatchObject({
      invariant: expect.stringMatching(invariant),
    });
  });

  it.each<[string, any[]]>([
    ['a command to the fans lands during a fire', [{ ...late('set_ventilation'), times: 1 }, reading('co2', 1), fire]],
    [
      'a command to the lights lands during a fire',
      [{ ...late('set_lighting'), times: 1 }, reading('occupancy', 0), fire],
    ],
    [
      'a fire begins while the lights wait to be tried again',
      [{ tool: 'set_lighting', will: 'fail' }, reading('occupancy', 1), minutes(2), fire],
    ],
    [
      'a second fire begins while the fans wait to be tried again',
      [{ tool: 'set_ventilation', will: 'hang' }, fire, publish('safety.fire.cleared', 'lab'), minutes(3), fire],
    ],
    [
      'a resolved incident comes back as critical, and then as high',
      [incident('LOW'), resolved, minutes(1), incident('CRITICAL'), incident('HIGH')],
    ],
    [
      'a low report comes long before a critical one',
      [incident('LOW'), minutes(20), incident('CRITICAL'), minutes(15)],
    ],
    [
      'a late signal comes in the middle of a break-in',
      [forced('11:59'), forced('11:30'), publish('security.camera.alarm', 'lab')],
    ],
  ])('hold when %s', async (_, story) => {
    await expect(playStory(WORLDS.noon(), story)).resolves.not.toThrow();
  });

  it('hold once a policy that was away has been asked again', async () => {
    const world: WorldMaker = async (clock) => {
      const backAt = Date.parse(at('12:01').timestamp);
      const policy = () => {
        if (clock.now() < backAt) throw new Error('the policy is away');
        return { effect: 'allow' };
      };
      const { invariants, eventually, ...rest } = await WORLDS.noon({ policy })(clock);
      return { ...rest, eventually: { ...invariants, ...eventually } };
    };
    await expect(playStory(world, [incident('HIGH')])).resolves.not.toThrow();
  });
});

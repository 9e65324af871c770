import { pack } from 'msgpackr';
import { describe, expect, it } from 'vitest';
import { citadel } from '../../actors/protobuf.js';
import { building, field, HOUR, MINUTE, MONDAY_NIGHT, MONDAY_NOON } from './building.js';

const [RESULT, RESOLVED] = ['security.incident.result', 'security.incident.resolved'];
const I1 = { incident_id: 'i-1', location: 'lab' };
const at = (clock: string) => ({ timestamp: `2030-01-07T${clock}:00Z` });

describe('the security agent', () => {
  it.each([
    ['SEVERITY_HIGH', 'lockdown_affected_zones'],
    [3, 'lockdown_affected_zones'],
    [' High', 'lockdown_affected_zones'],
    ['SEVERITY_MEDIUM', 'alert_security_team'],
    ['SEVERITY_OF_NEXT_YEAR', 'alert_security_team'],
    [true, 'alert_security_team'],
    [9, 'alert_security_team'],
    ['SEVERITY_LOW', 'log_and_monitor'],
    [undefined, 'log_and_monitor'],
  ])('answers the severity %s with %s, and asks nobody', async (severity, action) => {
    const { system, incident, emitted } = await building();
    await incident('i-1', severity, 'loading-dock');
    expect(field(system.calls, 'tool').filter((tool) => !tool.startsWith('set_'))).toEqual(
      action === 'lockdown_affected_zones' ? ['alert_security_team', action, 'door_lock'] : [action],
    );
    expect(emitted(RESULT)).toMatchObject([{ incident_id: 'i-1', action, outcome: 'shadowed' }]);
    expect(emitted('approval.request')).toEqual([]);
  });

  it.each(['acknowledged', 'resolved'])('takes no "%s" for a graver report that came after it', async (answer) => {
    const { system, incident, publish, emitted } = await building();
    await incident('i-1', 'SEVERITY_MEDIUM');
    await system.advance(MINUTE);
    await incident('i-1', 'SEVERITY_HIGH');
    await publish(`security.incident.${answer}`, 'lab', { incident_id: 'i-1', location: 'lab' }, { time: MONDAY_NOON });
    await system.advance(10 * MINUTE);
    expect([emitted('security.lockdown.lifted'), emitted('security.incident.escalated').length]).toEqual([[], 1]);
  });

  it.each([
    ['medium first', ['MEDIUM', 'HIGH', 'resolved'], '/console'],
    ['high first', ['HIGH', 'MEDIUM', 'resolved'], '/console'],
    ['by one clock, with the lesser report last', ['HIGH', 'resolved', 'MEDIUM'], '/gateway'],
  ])('takes no answer that is dated between two reports: %s', async (_, order, source) => {
    const { system, publish, emitted } = await building('2030-01-07T12:10:00Z');
    for (const step of order) {
      const data = { ...I1, ...at({ MEDIUM: '12:00', resolved: '12:02', HIGH: '12:05' }[step]!), severity: step };
      if (step === 'resolved') await publish(RESOLVED, 'lab', data, { source });
      else await publish('security.incident', 'lab', data, { source: '/gateway' });
    }
    await system.advance(10 * MINUTE);
    expect([emitted('security.lockdown.lifted'), emitted('security.incident.escalated').length]).toEqual([[], 1]);
  });

  it('takes an answer that is dated after the graver report, though both came late', async () => {
    const { system, incident, publish, emitted } = await building();
    await incident('i-1', 'SEVERITY_MEDIUM');
    await system.advance(10 * MINUTE);
    await publish('security.incident', 'lab', { ...I1, ...at('12:02'), severity: 'HIGH' });
    await publish(RESOLVED, 'lab', { ...I1, ...at('12:08') }, { source: '/console' });
    expect(emitted('security.lockdown.lifted')).toHaveLength(1);
  });

  it.each([
    [at('12:30'), 1],
    [{ ...at('12:30'), status: 'unresolved' }, 1],
    [{ ...at('12:30'), status: 'STATUS_RESOLVED' }, 0],
    [at('12:00'), 0],
    [{}, 0],
  ])('opens a resolved incident again only for a report that is dated later: %j', async (more, times) => {
    const { system, publish, sent, emitted } = await building();
    await publish('security.incident', 'lab', { ...I1, ...at('12:00'), severity: 'CRITICAL' });
    await system.advance(MINUTE);
    await publish(RESOLVED, 'lab', I1);
    await system.advance(HOUR);
    for (const _ of ['once', 'twice']) await publish('security.incident', 'lab', { ...I1, ...more, severity: 'HIGH' });
    expect([sent('alerts.send').length - 1, emitted('security.lockdown.started').length]).toEqual([times, times]);
  });

  it('locks down for a high report while a resolved one that came back as critical waits', async () => {
    const { incident, publish, emitted } = await building();
    await incident('i-1', 'HIGH');
    await publish(RESOLVED, 'lab', I1);
    for (const severity of ['CRITICAL', 'HIGH']) await incident('i-1', severity);
    expect(emitted('security.lockdown.started')).toHaveLength(2);
  });

  it("locks down the zone of a door that is an incident's location", async () => {
    const { incident, sent } = await building();
    await incident('i-1', 'HIGH', 'lab-east');
    expect(field(sent('doors.lock'), 'door_id').sort()).toEqual(['lab-east', 'lab-west']);
  });

  it.each(['0001-01-01T00:00:00Z', '1970-01-01T00:00:07Z', '2000-01-01T00:10:00Z'])(
    'takes %s for no time',
    async (never) => {
      const { publish, emitted } = await building();
      await publish('security.door.forced', 'lab-east', { timestamp: never });
      await publish('security.camera.alarm', 'lab', {}, { time: never });
      const [{ incident_id }] = emitted('security.lockdown.started');
      await publish(RESOLVED, 'lab', { incident_id, location: 'lab', timestamp: never });
      await publish('security.door.forced', 'lab-east');
      expect(field(emitted('security.incident'), 'severity')).toEqual([
        'SEVERITY_MEDIUM',
        'SEVERITY_HIGH',
        'SEVERITY_MEDIUM',
      ]);
    },
  );

  it('takes an answer to a first report, though its clock is slow', async () => {
    const { incident, publish, emitted } = await building();
    await incident('i-1', 'SEVERITY_HIGH');
    const timestamp = '2030-01-07T11:00:00Z';
    await publish('security.incident.resolved', 'lab', { incident_id: 'i-1', location: 'lab', timestamp });
    expect(emitted('security.lockdown.lifted')).toHaveLength(1);
  });

  it('asks again for the approval of a critical lockdown that a high one went ahead of', async () => {
    const { system, incident, emitted } = await building();
    for (const severity of ['SEVERITY_CRITICAL', 'SEVERITY_HIGH']) await incident('i-1', severity);
    const [waiting, ...others] = await system.approvals.list();
    expect(others).toEqual([]);
    await system.approvals.decide(waiting!.id, { approve: true, by: 'ana' });
    expect(field(emitted(RESULT), 'severity')).toEqual(['SEVERITY_HIGH', 'SEVERITY_CRITICAL']);
  });

  it('takes an incident with an odd status, and makes a dead letter of one with a blank id', async () => {
    const { system, publish, sent } = Object.assign(await building(), { expectsDeadLetters: true });
    for (const incident_id of ['i-1', ' '])
      await publish('security.incident', 'lab', { incident_id, location: 'lab', severity: 2, status: true });
    expect(field(sent('alerts.send'), 'incident_id')).toEqual(['i-1']);
    expect(await system.deadLetters.list()).toMatchObject([{ reason: expect.stringContaining('must not be blank') }]);
  });

  it('asks once for approval of a critical lockdown, through a restart, and then locks the doors', async () => {
    const { system, incident, sent, emitted } = Object.assign(await building(), { live: true });
    const requests: any[] = [];
    system.subscribe('citadel.approval.requests', (event) => void requests.push(event));
    await incident('i-1', 'CRITICAL');
    await incident('i-1', 'SEVERITY_CRITICAL');
    expect(requests).toMatchObject([
      {
        type: 'citadel.approval.request',
        id: 'approval-i-1',
        source: '/agents/security/lab',
        data: { action: 'lockdown_affected_zones' },
      },
    ]);
    await system.restart();
    await system.advance(1);
    expect(sent('doors.lock')).toEqual([]);
    await system.approvals.decide(requests[0].data.approval_id, { approve: true, by: 'ada' });
    await system.advance(HOUR);
    expect(field(sent('doors.lock'), 'door_id')).toEqual(['lab-east', 'lab-west']);
    expect(emitted('approval.request')).toHaveLength(1);
    expect(emitted(RESULT)).toHaveLength(1);
    expect(field(sent('alerts.send'), 'to')).toEqual(['security-team']);
  });

  it.each(['rejected', 'expired'])('alerts the team when the approval is %s', async (outcome) => {
    const { system, incident, sent, emitted } = await building();
    await incident('i-1', 'SEVERITY_CRITICAL');
    const [approval] = await system.approvals.list();
    if (outcome === 'rejected') await system.approvals.decide(approval!.id, { approve: false, by: 'ada' });
    await system.advance(2 * HOUR);
    const above =
      outcome === 'expired'
        ? [
            ['duty-manager', 5],
            ['head-of-security', 15],
          ]
        : [];
    const alerts = sent('alerts.send').map(({ to, at }) => [to, (at - Date.parse(MONDAY_NOON)) / MINUTE]);
    expect(alerts.toSorted()).toEqual([
      ...above,
      ['security-team', 0],
      ['security-team', outcome === 'expired' ? 15 : 0],
    ]);
    expect(sent('doors.lock')).toEqual([]);
    expect(emitted(RESULT)).toMatchObject([{ outcome }]);
  });

  it('handles further incidents of a zone while the first waits', async () => {
    const { system, incident, emitted } = await building();
    await incident('i-1', 'SEVERITY_CRITICAL');
    await incident('i-2', 'SEVERITY_MEDIUM');
    await incident('i-3', 'SEVERITY_CRITICAL');
    expect(field(emitted(RESULT), 'incident_id')).toEqual(['i-2']);
    expect(await system.approvals.list()).toHaveLength(2);
  });

  it('locks what it can when a door fails, and tells the team which did not', { tags: 'slow' }, async () => {
    const { system, incident, broken, sent, emitted } = await building();
    broken.add('lab-east');
    await incident('i-1', 'SEVERITY_HIGH');
    await system.advance(MINUTE);
    expect(new Set(field(sent('doors.lock'), 'door_id'))).toEqual(new Set(['lab-west']));
    expect(sent('alerts.send').at(-1).message).toMatch(/not in place.*lab-east: the controller/);
    expect(emitted(RESULT)).toMatchObject([{ outcome: 'failed' }]);
    await system.advance(30 * MINUTE);
    broken.clear();
    await system.advance(15_000);
    expect(field(sent('doors.lock'), 'door_id')).toEqual(['lab-west', 'lab-east']);
  });

  it.each([5000, 40 * 24 * HOUR])('delivers an alert once after its receiver was away for %i ms', async (awayMs) => {
    const { system, incident, publish, broken, sent } = await building();
    broken.add('alerts.send');
    await incident('i-1', 'SEVERITY_MEDIUM');
    await publish('security.incident.resolved', 'lab', { incident_id: 'i-1', location: 'lab' });
    for (let part = 0; part < 3; part++) {
      await system.advance(1000);
      await system.restart({ downtimeMs: awayMs });
    }
    broken.clear();
    await system.advance(2 * MINUTE);
    expect(sent('alerts.send')).toMatchObject([{ incident_id: 'i-1', to: 'security-team' }]);
    expect((await system.inspect('security', 'incident/i-1/lab'))?.children).toEqual({});
  });

  it('takes an error with no message for a failure', { tags: 'slow' }, async () => {
    const site = Object.assign(await building(), { error: '' });
    for (const command of ['alerts.send', 'doors.lock']) site.broken.add(command);
    await site.incident('i-1', 'SEVERITY_HIGH', 'lobby');
    await site.publish('security.incident.acknowledged', 'i-1', { incident_id: 'i-1', location: 'lobby' });
    await site.system.advance(61 * MINUTE);
    site.broken.clear();
    await site.system.advance(MINUTE);
    expect([field(site.emitted(RESULT), 'outcome'), site.sent('alerts.send').length]).toEqual([['failed'], 2]);
  });

  it('locks down, and alerts, when a policy that could not be asked is back', async () => {
    let away = true;
    const policy = () => (away ? Promise.reject(new Error('no connection')) : { effect: 'allow' });
    const { system, incident, sent, emitted } = await building(MONDAY_NOON, { policy });
    await incident('i-1', 'SEVERITY_HIGH');
    away = false;
    await system.advance(10_000);
    expect([field(emitted(RESULT), 'outcome'), sent('doors.lock').length, sent('alerts.send').length]).toEqual([
      ['shadowed'],
      2,
      1,
    ]);
  });

  it('does not count the time for which an incident was only low towards its escalation', async () => {
    const { system, incident, sent } = await building();
    await incident('i-1', 'SEVERITY_LOW');
    await system.advance(HOUR);
    await incident('i-1', 'SEVERITY_CRITICAL');
    await system.advance(4 * MINUTE);
    expect(field(sent('alerts.send'), 'to')).toEqual(['security-team']);
  });

  it('takes numbers for names, and the longest names', async () => {
    const { publish, sent } = await building();
    const long = '室'.repeat(512);
    await publish('security.incident', undefined, { incident_id: 77, location: 'lab', severity: 2, description: {} });
    await publish('security.incident', undefined, { incident_id: long, location: long, severity: 4 });
    await publish('security.door.forced', `a${'🚪'.repeat(255)}`, { badge: 1234 });
    expect(field(sent('alerts.send'), 'incident_id')).toEqual(['77', long, expect.stringContaining('🚪')]);
  });

  it('makes no escalation later when the incident grows graver', async () => {
    const { system, incident, sent } = await building();
    await incident('i-1', 'SEVERITY_MEDIUM');
    await system.advance(29 * MINUTE);
    await incident('i-1', 'SEVERITY_HIGH');
    await system.advance(MINUTE);
    expect(field(sent('alerts.send'), 'to')).toContain('duty-manager');
  });

  it('does not call it a lockdown when it knows no doors', async () => {
    const { incident, sent, emitted } = await building();
    await incident('i-1', 'SEVERITY_HIGH', 'Büro 3');
    expect(emitted(RESULT)).toMatchObject([{ outcome: 'no_doors' }]);
    expect(sent('alerts.send').at(-1).message).toContain('no doors');
  });

  it('deletes the actor of an incident a month after it has closed', async () => {
    const { system, incident, publish } = await building();
    await incident('i-1', 'SEVERITY_LOW');
    await publish('security.incident.resolved', 'lab', { incident_id: 'unheard-of', location: 'lab' });
    const keys = async () => (await system.actors({ agent: 'security' })).map(({ key }) => key);
    await system.advance(29 * 24 * HOUR);
    expect(await keys()).toHaveLength(3);
    await system.advance(24 * HOUR);
    expect(await keys()).toEqual(['lab']);
  });

  it("does not lose an incident whose zone is named like an incident's actor", async () => {
    const site = Object.assign(await building(), { expectsDeadLetters: true });
    await site.incident('i-1', 'SEVERITY_CRITICAL', 'incident/room');
    expect(await site.system.deadLetters.list()).toMatchObject([
      { reason: expect.stringContaining('Rename the zone') },
    ]);
  });

  it('escalates by the playbook until somebody answers', async () => {
    const { system, incident, publish, sent } = await building();
    await incident('i-1', 'SEVERITY_HIGH');
    await system.advance(10 * MINUTE - 1);
    expect(sent('alerts.send')).toHaveLength(1);
    await system.advance(1);
    await publish('security.incident.acknowledged', 'i-1', { incident_id: 'i-1', location: 'lab' });
    await system.advance(HOUR);
    expect(field(sent('alerts.send'), 'to')).toEqual(['security-team', 'security-team']);
  });

  it('takes an incident as JSON, MessagePack or protobuf', async () => {
    const { publish, emitted } = await building();
    const incident = (incident_id: string) => ({ incident_id, location: 'lab', severity: 2 });
    const send = (data: unknown, datacontenttype: string) =>
      publish('security.incident', undefined, data, { datacontenttype });
    await send({ incidentId: 'json', location: 'lab', severity: 'SEVERITY_MEDIUM', status: null }, 'application/json');
    await send(pack(incident('msgpack')), 'application/msgpack');
    const message = { ...incident('protobuf'), timestamp: { seconds: 1 } };
    await send(citadel.lookupType('SecurityIncident').encode(message).finish(), 'application/protobuf');
    // Fields 1, 2 and 4, written out, so that a renumbering of the message shows; and a timestamp as text.
    await send(Buffer.from('\x0a\x05bytes\x12\x03lab\x20\x02\x2a\x042030', 'latin1'), 'application/x-protobuf');
    expect(emitted(RESULT)).toMatchObject(
      ['json', 'msgpack', 'protobuf', 'bytes'].map((incident_id) => ({ incident_id, action: 'alert_security_team' })),
    );
  });

  it('keeps an incident with no id, and an alarm with no zone, as dead letters', async () => {
    const site = Object.assign(await building(), { expectsDeadLetters: true });
    await site.publish('security.incident', 'lab', { location: 'lab' });
    await site.publish('security.camera.alarm');
    const reasons = field(await site.system.deadLetters.list(), 'reason').join();
    expect(reasons).toMatch(/data\.incident_id/);
    expect(reasons).toMatch(/names no zone/);
  });
});

describe('correlation', () => {
  it("makes one incident of a zone's signals, which grows graver", async () => {
    const { system, publish, read, sent, emitted } = await building(MONDAY_NIGHT);
    await publish('security.door.forced', 'lab-east');
    await system.advance(MINUTE);
    await read('lab', 'motion', 1);
    await read('lab', 'motion', 1);
    await publish('security.camera.alarm', 'lab', { camera_id: 'corridor' });
    const incidents = emitted('security.incident');
    expect(field(incidents, 'severity')).toEqual(['SEVERITY_MEDIUM', 'SEVERITY_HIGH', 'SEVERITY_CRITICAL']);
    expect(new Set(field(incidents, 'incident_id'))).toEqual(new Set(['lab-20300107T230000Z']));
    expect(incidents[2].description).toBe('forced door, motion after hours, camera alarm');
    expect(await system.approvals.list()).toHaveLength(1);
    expect(field(sent('cameras.record'), 'camera_id')).toContain('corridor');
  });

  it('counts denied badges only within the window and the zone, and motion only after hours', async () => {
    const { system, publish, read, emitted } = await building();
    const deny = (door = 'lab-east') => publish('security.access.denied', door, { badge: 'b1' });
    await read('lab', 'motion', 1);
    await deny();
    await system.advance(5 * MINUTE);
    for (const door of ['lab-east', 'lab-west', 'lobby']) await deny(door);
    expect(emitted('security.incident')).toEqual([]);
    for (let times = 0; times < 9; times++) await deny();
    expect(emitted('security.incident')).toMatchObject([{ description: '3 × denied badge' }]);
    await system.advance(6 * MINUTE);
    await publish('security.door.forced', 'lab-west');
    expect(new Set(field(emitted('security.incident'), 'incident_id')).size).toBe(2);
  });

  it.each([
    ['three signals come at once', {}],
    ['the first of them states that it is critical', { severity: 'SEVERITY_CRITICAL' }],
  ])('locks the doors as two signals do when %s', async (_, data) => {
    const { publish, read, sent } = await building(MONDAY_NIGHT);
    await Promise.all([
      publish('security.camera.alarm', 'lab', data),
      publish('security.door.forced', 'lab-east'),
      read('lab', 'motion', 1),
    ]);
    expect(field(sent('doors.lock'), 'door_id')).toEqual(['lab-east', 'lab-west']);
  });

  it('raises a new incident when a break-in goes on after "resolved", but not from the old signals', async () => {
    const { publish, read, emitted } = await building(MONDAY_NIGHT);
    const breakIn = () =>
      Promise.all([publish('security.door.forced', 'lab-east'), publish('security.camera.alarm', 'lab')]);
    await breakIn();
    await publish('security.incident.resolved', undefined, emitted('security.incident')[0]);
    await read('lab', 'motion', 1);
    expect(emitted('security.incident')).toHaveLength(2);
    await breakIn();
    expect(new Set(field(emitted('security.lockdown.started'), 'incident_id')).size).toBe(2);
  });

  it('keeps a zone locked down for as long as a break-in goes on', async () => {
    const { system, publish, emitted } = await building();
    for (let minute = 0; minute < 130; minute += 4) {
      await Promise.all([publish('security.door.forced', 'lab-east'), publish('security.camera.alarm', 'lab')]);
      await system.advance(4 * MINUTE);
      await publish('command.door_unlock', 'lab-west');
    }
    expect(new Set(field(emitted('door.result'), 'outcome'))).toEqual(new Set(['refused']));
  });

  it('counts signals by when they happened, in whatever order they come', async () => {
    const { system, publish, read, emitted } = await building(MONDAY_NIGHT);
    const ago = (minutes: number) => ({ time: new Date(system.now() - minutes * MINUTE).toISOString() });
    for (const minutes of [30, 20, 10]) await publish('security.access.denied', 'lobby', {}, ago(minutes));
    expect(emitted('security.incident')).toEqual([]);
    for (let second = 0; second < 1200; second += 10) await system.advance(10_000).then(() => read('lab', 'motion', 1));
    await publish('security.door.held', 'lab-east', {}, ago(25));
    expect(emitted('security.incident')).toEqual([]);
    await publish('security.door.held', 'lab-east', {}, ago(15));
    expect(emitted('security.incident')).toMatchObject([{ severity: 'SEVERITY_MEDIUM' }]);
    expect((await system.inspect('security', 'lab'))?.context.watch.evidence.signals.length).toBeLessThan(15);
  });

  it('keeps a backlog and the live signals among it apart, as one incident each', async () => {
    const { system, publish, emitted } = await building();
    for (let times = 0; times < 10; times++) {
      await publish('security.door.forced', 'lab-east');
      await publish('security.camera.alarm', 'lab', { timestamp: new Date(system.now() - 20 * MINUTE).toISOString() });
      await system.advance(10_000);
    }
    expect(field(emitted('security.incident'), 'severity')).toEqual(['SEVERITY_MEDIUM', 'SEVERITY_MEDIUM']);
    await publish('security.incident.resolved', undefined, emitted('security.incident')[0]);
    await publish('security.access.denied', 'lab-east');
    expect(emitted('security.incident')).toHaveLength(2);
  });

  it("finds a signal's zone by whichever of its names the site file lists", async () => {
    const { publish, emitted } = await building();
    await publish('security.door.forced', 'lab-east', { location: 'north corridor' });
    await publish('security.camera.alarm', 'lab-camera');
    expect(emitted('security.incident').at(-1)).toMatchObject({ location: 'lab', severity: 'SEVERITY_HIGH' });
  });

  it('believes a camera alarm that states its severity', async () => {
    const { system, publish } = await building();
    await publish('security.camera.alarm', 'lobby', { severity: 'SEVERITY_CRITICAL' });
    expect(await system.approvals.list()).toMatchObject([{ agent: 'security', input: { doors: ['lobby'] } }]);
  });
});

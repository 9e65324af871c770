import { fileURLToPath } from 'node:url';
import { connect } from 'nats';
import { describe, expect, it, onTestFinished } from 'vitest';
import { shadowServices } from '../../actors/shadow.js';
import { FIRE_ALARM, FIRE_PROBLEM, POINT, SITE_FIRE_ALARM } from '../../machines/events/names.js';
import { startNatsServer } from '../support/nats-server.js';
import { eventually, expectBalanced, startSystem } from '../support/systems.js';
import { building, field, HOUR, MINUTE, POLICY } from './building.js';

const agents = fileURLToPath(new URL('../../actors/index.ts', import.meta.url));
/** Two actors each gather for a second. */
const SOON_MS = 2000;
const TEXT = '<b>{env:HOME}</b> False alarm, stay inside';

const envelope = (type: string, more: object) =>
  JSON.stringify({ specversion: '1.0', id: crypto.randomUUID(), source: '/panel', type, subject: 'lab', ...more });

const malformed = (type: string): string[] => [
  TEXT,
  '',
  envelope(type, { id: undefined }),
  envelope(type, { source: undefined }),
  envelope(type, { time: TEXT }),
  envelope(type, { specversion: '0.1' }),
  envelope(TEXT, {}),
  // The runtime keeps quiet about its own announcements, but not about what only claims to be one.
  envelope('callboard.dead_letter.added', {}),
];

describe.each([
  ['core NATS', false],
  ['JetStream', true],
])('malformed fire alarms on %s', (_, jetstream) => {
  it('stay dead letters, move no door, and are each counted in an alert', { tags: 'slow' }, async () => {
    const nats = await startNatsServer({ jetstream });
    const sent: any[] = [];
    const services = shadowServices((command, details) => void sent.push({ command, ...details }));
    const store = jetstream ? {} : { durable: false, dataDir: undefined };
    const system = await startSystem({ agents, nats: nats.url, policy: POLICY, services, partitions: 4, ...store });
    const panel = await connect({ servers: nats.url });
    onTestFinished(async () => {
      await Promise.all([panel.close(), system.stop()]);
      await nats.stop();
    });

    const subjects = [FIRE_ALARM, SITE_FIRE_ALARM];
    for (const subject of subjects) for (const body of malformed(subject)) panel.publish(subject, Buffer.from(body));
    const { length } = malformed(FIRE_ALARM);
    await eventually(async () => expect((await system.deadLetters.count()).total).toBe(2 * length));

    await eventually(() => expect(sent).toMatchObject([{ command: 'alerts.send', to: 'security-team' }]));
    for (const subject of subjects)
      expect(sent[0].message).toContain(`a fire alarm on ${subject} could not be read (${length} dead letters`);
    expect(sent[0].message).not.toContain('False alarm');
    await system.idle();
    expect([sent.length, (await system.deadLetters.count()).total]).toEqual([1, 2 * length]);
    expectBalanced(await system.stats());
  });
});

describe('a fire alarm that is a dead letter', () => {
  async function watched() {
    const site = Object.assign(await building(), { expectsDeadLetters: true, live: true });
    return Object.assign(site, {
      garble: (type = 'safety.fire.alarm') => site.publish(type, 'lab', {}, { time: 'noon' }),
      told: (): string[] => field(site.sent('alerts.send'), 'message'),
    });
  }

  it('is told once, with its subject and its dead letter', async () => {
    const { system, garble, sent, told } = await watched();
    await garble();
    await system.advance(SOON_MS);
    const [letter] = await system.deadLetters.list();
    expect(sent('alerts.send')).toMatchObject([{ to: 'security-team', severity: 'SEVERITY_CRITICAL' }]);
    await system.advance(HOUR);
    expect(told()).toEqual([
      `Fire in site: a fire alarm on ${FIRE_ALARM} could not be read (dead letter ${letter!.id}, INVALID_EVENT), so its doors may still be locked`,
    ]);
    expect(field(system.calls, 'tool')).toEqual(['alert_security_team']);
  });

  it('is told once if it came on the subject of several other agents', async () => {
    const { system, told } = await watched();
    await system.publish(POINT, { type: FIRE_ALARM, subject: 'lab' });
    await system.advance(HOUR);
    expect(told()).toEqual([expect.stringMatching(`on ${POINT} could not be read .*TYPE_NOT_ALLOWED`)]);
    expect(field(system.calls, 'tool')).toEqual(['alert_security_team']);
  });

  it('is told if it came on no subject', async () => {
    const { system, told } = await watched();
    await system.send('site', 'site', { type: SITE_FIRE_ALARM, time: 'noon' });
    await system.advance(SOON_MS);
    expect(told()).toEqual([expect.stringContaining(`on ${SITE_FIRE_ALARM} could not be read`)]);
  });

  it('is folded, in a flood, into one alert a minute that leaves none out', { tags: 'slow' }, async () => {
    const { system, garble, told } = await watched();
    for (let count = 0; count < 300; count++) {
      await garble();
      await system.advance(600);
    }
    await system.advance(HOUR);
    expect(told().map((message) => Number(/(\d+) dead letters/.exec(message)![1]))).toEqual([2, 100, 100, 98]);
    await garble();
    await system.advance(SOON_MS);
    expect(told()).toHaveLength(5);
  });

  it('is told after restarts and an outage of the pager', async () => {
    const { system, garble, broken, told } = await watched();
    broken.add('alerts.send');
    await garble();
    await system.restart();
    await system.advance(10 * MINUTE);
    await system.restart();
    broken.clear();
    await system.advance(2 * HOUR);
    expect(told()).toHaveLength(1);
  });

  it('is the only dead letter that alerts, so an alert that becomes one leads to no other', async () => {
    const { system, garble, told } = await watched();
    await garble('telemetry.point');
    await system.send('security', 'site', { type: FIRE_PROBLEM, data: { problem: 1 } });
    await system.advance(HOUR);
    expect([told(), (await system.deadLetters.count()).total]).toEqual([[], 2]);
  });
});

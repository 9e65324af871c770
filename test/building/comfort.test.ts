import { describe, expect, it } from 'vitest';
import { building, HOUR, MINUTE, MONDAY_NIGHT, MONDAY_NOON } from './building.js';

/** The lab, whose sensors repeat their latest readings as time passes, unless they are `mute`. */
async function lab(startTime = MONDAY_NOON, options = {}) {
  const site = await building(startTime, options);
  site.live = true;
  const latest = new Map<string, number>();
  const values = (command: string) => site.sent(command).filter(({ zone_id }) => zone_id === 'lab');
  return Object.assign(site, {
    async sense(metric: string, value: number) {
      latest.set(metric, value);
      await site.read('lab', metric, value);
    },
    mute: (metric: string) => latest.delete(metric),
    async pass(ms: number) {
      for (let left = ms; left > 0; left -= 30 * MINUTE) {
        await site.system.advance(Math.min(left, 30 * MINUTE));
        for (const [metric, value] of latest) await site.read('lab', metric, value);
      }
    },
    celsius: () => values('hvac.setSetpoint').map(({ setpoint_f }) => Math.round((setpoint_f - 32) / 0.18) / 10),
    lights: () => values('lighting.setLevel').map(({ level }) => level),
    fans: () => values('hvac.setVentilation').map(({ level }) => level),
  });
}

describe('the energy agent', () => {
  it("follows the schedule and the tariff in the system's time zone when a zone has no occupancy sensor", async () => {
    const { system, sense, pass, celsius } = await lab('2030-01-07T00:10:00+05:30', { timeZone: 'Asia/Kolkata' });
    await sense('humidity', 40);
    await pass(24 * HOUR);
    expect(celsius()).toEqual([18, 21, 20.5, 18]);
    const times = system.calls.slice(1).map(({ time }) => new Date(time).toISOString().slice(11, 19));
    expect(times).toEqual(['01:30:00', '10:30:00', '12:30:00']);
  });

  it('warms a zone as soon as somebody comes, and does not chatter when they come and go', async () => {
    const { sense, pass, celsius } = await lab(MONDAY_NIGHT);
    await sense('occupancy', 0);
    await pass(MINUTE);
    await sense('occupancy', 1);
    expect(celsius()).toEqual([18, 21]);
    for (let round = 0; round <= 10; round++) {
      await pass(5 * MINUTE);
      await sense('occupancy', round % 2);
    }
    await pass(30 * MINUTE - 1);
    expect(celsius()).toEqual([18, 21]);
    await pass(1);
    expect(celsius()).toEqual([18, 21, 18]);
  });

  it('sends one setpoint in a quarter of an hour, however often the tariff changes', async () => {
    const { sense, pass, publish, celsius } = await lab();
    await sense('occupancy', 1);
    for (let minute = 0; minute < 30; minute++) {
      await publish('energy.tariff', 'lab', { peak: minute % 2 === 0 });
      await pass(MINUTE);
    }
    expect(celsius()).toEqual([21, 20.5, 21]);
  });

  it('answers demand response as far as comfort allows, in every zone, and then recovers', async () => {
    const { sense, read, pass, publish, celsius, lights, emitted } = await lab();
    await sense('occupancy', 1);
    await read('lobby', 'occupancy', 0);
    await pass(20 * MINUTE);
    await publish('site.energy.demand_response', undefined, { event_id: 'dr-1', offset_c: 3, duration_minutes: 30 });
    expect(emitted('energy.demand_response.answer')).toEqual(
      expect.arrayContaining([
        { event_id: 'dr-1', setpoint_f: 68, reason: 'the comfort limit' },
        { event_id: 'dr-1', setpoint_f: 64.4, reason: 'demand response' },
      ]),
    );
    await pass(30 * MINUTE);
    expect(celsius()).toEqual([21, 20, 21]);
    expect(lights()).toEqual([100, 70, 100]);
  });

  it("keeps a person's setpoint for two hours, unless the policy denies it", async () => {
    const { sense, pass, publish, celsius, emitted } = await lab();
    await sense('occupancy', 1);
    await publish('command.set_setpoint', 'lab', { setpoint_f: 73.4 });
    await publish('energy.demand_response', 'lab', { duration_minutes: 60 });
    await pass(2 * HOUR);
    expect(celsius()).toEqual([21, 23, 21]);
    await publish('command.set_setpoint', 'lab', { setpoint_f: 90 });
    await pass(HOUR);
    expect(emitted('zone.command_failed')).toMatchObject([{ outcome: 'denied', value: 90 }]);
    expect(celsius().at(-1)).toBe(21);
  });

  it('tries again later when the building does not take a command', async () => {
    const { sense, pass, broken, celsius, emitted } = await lab();
    broken.add('hvac.setSetpoint');
    await sense('occupancy', 1);
    await pass(20 * MINUTE);
    broken.clear();
    expect(emitted('zone.command_failed')).toMatchObject([{ outcome: 'failed' }, { outcome: 'failed' }]);
    await pass(15 * MINUTE);
    expect(celsius()).toEqual([21]);
  });
});

describe('the automation agent', () => {
  it('keeps the lights on until no sensor has seen anybody for a while', async () => {
    const { system, sense, read, pass, lights } = await lab();
    await sense('occupancy', 0);
    await read('lab', 'occupancy', 1, { entity_id: 'desk' });
    await pass(20 * MINUTE);
    await read('lab', 'occupancy', 0, { entity_id: 'desk' });
    await system.restart({ downtimeMs: 14 * MINUTE });
    expect(lights()).toEqual([0, 100]);
    await pass(MINUTE);
    expect(lights()).toEqual([0, 100, 0]);
  });

  it('switches off in lasting daylight, but not for its own lamps or a short spell of sun', async () => {
    const { sense, pass, lights } = await lab();
    await sense('occupancy', 1);
    for (const [lux, minutes] of [
      [900, 30],
      [1200, 9],
      [900, 30],
    ] as const) {
      await sense('illuminance', lux);
      await pass(minutes * MINUTE);
    }
    expect(lights()).toEqual([100]);
    await sense('illuminance', 1200);
    await pass(10 * MINUTE);
    await sense('illuminance', 550);
    expect(lights()).toEqual([100, 0]);
    await sense('illuminance', 499);
    expect(lights()).toEqual([100, 0, 100]);
  });

  it('ventilates by CO2, and holds still while a reading hovers at a limit', async () => {
    const { sense, pass, fans, lights } = await lab();
    for (const ppm of [500, 800, 790, 810, 700, 1300, 1100, 1000, 600]) {
      await sense('co2', ppm);
      await pass(10 * MINUTE);
    }
    expect(fans()).toEqual([20, 60, 100, 60, 20]);
    expect(lights()).toEqual([]);
  });

  it('yields to a manual override until it ends or is cancelled', async () => {
    const { sense, pass, publish, lights } = await lab();
    await sense('occupancy', 1);
    await publish('automation.override', 'lab', { system: 'lighting', duration_minutes: 45 });
    await pass(44 * MINUTE);
    expect(lights()).toEqual([100, 0]);
    await pass(MINUTE);
    await publish('automation.override', 'lab', { system: 'lighting', level: 30 });
    await publish('automation.override', 'lab', { system: 'lighting', cancel: true });
    await pass(1);
    expect(lights()).toEqual([100, 0, 100, 30, 100]);
  });

  it('puts life safety before security, security before comfort, and comfort before cost', async () => {
    const { sense, pass, publish, incident, lights, fans, sent } = await lab();
    await sense('occupancy', 1);
    await sense('co2', 500);
    await publish('energy.demand_response', 'lab');
    await pass(1);
    await publish('automation.override', 'lab', { system: 'lighting', level: 90 });
    await incident('i-1', 'SEVERITY_HIGH');
    await publish('automation.override', 'lab', { system: 'ventilation', level: 10 });
    await sense('co2', 3000);
    await publish('site.safety.fire.alarm');
    expect(sent('doors.unlock')).toHaveLength(5);
    expect(lights()).toEqual([100, 70, 90, 100, 100]);
    expect(fans()).toEqual([20, 10, 100, 0]);
    await publish('site.safety.fire.cleared');
    expect([lights().at(-1), fans().at(-1)]).toEqual([100, 100]);
    await publish('security.incident.resolved', 'lab', { incident_id: 'i-1', location: 'lab' });
    expect(lights().at(-1)).toBe(90);
  });

  it('takes a fire alarm while a command is under way, and starts the fans again afterwards', async () => {
    let release = () => {};
    const stuck = new Promise<void>((resolve) => {
      release = resolve;
    });
    const { sense, pass, publish, fans } = await lab(MONDAY_NOON, {
      tools: { set_lighting: () => stuck },
      toolWaitMs: 20,
    });
    await sense('occupancy', 1);
    await publish('safety.fire.alarm', 'lab');
    expect(fans()).toEqual([0]);
    release();
    await publish('safety.fire.cleared', 'lab');
    await pass(10 * MINUTE);
    expect(fans()).toEqual([0, 60]);
  });
});

describe('a silent sensor', () => {
  it('raises one alert, and its zone has safe settings until it is back', async () => {
    const { sense, read, mute, pass, sent, celsius, lights, fans } = await lab(MONDAY_NIGHT);
    await sense('occupancy', 0);
    await sense('co2', 450);
    mute('occupancy');
    mute('co2');
    await pass(HOUR);
    await read('lab', 'occupancy', 0, { quality: 'BAD' });
    expect(sent('alerts.send')).toEqual([]);
    await pass(3 * HOUR);
    expect(sent('alerts.send')).toMatchObject([{ to: 'facilities', message: expect.stringMatching(/occupancy.*co2/) }]);
    expect([celsius(), lights(), fans()]).toEqual([
      [18, 21],
      [0, 100],
      [20, 60],
    ]);
    await sense('occupancy', 0);
    await sense('co2', 450);
    await pass(1);
    expect([celsius(), lights(), fans()]).toEqual([
      [18, 21, 18],
      [0, 100, 0],
      [20, 60, 20],
    ]);
  });

  it('is reported once alerts work again, and forgotten when it is removed', async () => {
    const { read, pass, publish, broken, sent, celsius } = await lab('2030-01-05T12:00:00Z');
    broken.add('alerts.send');
    await read('lab', 'temperature', 20);
    await pass(7 * HOUR);
    broken.clear();
    await pass(HOUR);
    expect(sent('alerts.send')).toHaveLength(1);
    await publish('sensor.removed', 'lab', { entity_id: 'lab/temperature' });
    expect(celsius()).toEqual([18, 21, 18]);
  });
});

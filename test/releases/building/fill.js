// Drives a release's own building, in shadow mode, and dies of SIGKILL. Each zone of `site.json` is named for its state.
import { writeFileSync } from 'node:fs';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

const { run, release, factsFile, ...options } = JSON.parse(process.argv[2]);
const { createSystem } = await import(release);

const HANGING = /^(alert (alerting|escalating)|log monitoring|lock locking-door|unlock (burning-.*|Busy))$/;
const started = new Set();
const service = (command) => async (details) => {
  const call = `${command} ${details.door_id ?? details.zone_id}`;
  started.add(call);
  if (call === 'alert failed') throw new Error('the pager is offline');
  return HANGING.test(call) ? new Promise(() => {}) : { shadow: true };
};
const services = {
  doors: { unlock: service('unlock'), lock: service('lock'), status: service('status') },
  hvac: { setSetpoint: service('setpoint'), setVentilation: service('ventilation') },
  lighting: { setLevel: service('lighting') },
  alerts: { send: service('alert'), log: service('log') },
  cameras: { record: service('record') },
};
const system = await createSystem({ ...options, services, workers: 1, partitions: 2, logger: 'error' });

const die = () => process.kill(process.pid, 'SIGKILL');
const publish = (type, subject, data, more) =>
  system.publish(`citadel.${type}`, { type: `citadel.${type}`, subject, data, ...more });
const view = (zone) => system.inspect('security', `incident/1/${zone}`, { details: true });
const reaches = (zone, state) => until(async () => (await view(zone))?.value.incident.response === state);
const report = (location, severity) =>
  publish('security.incident', location, { incident_id: '1', location, severity: `SEVERITY_${severity}` });

async function until(holds) {
  while (!(await holds())) await sleep(10);
}

async function addIncident(zone, severity, state) {
  await report(zone, severity);
  await reaches(zone, state);
}

async function addIncidents() {
  await reaches('escalating', 'escalating');
  await addIncident('waiting', 'CRITICAL', 'lockingDown');
  await addIncident('locking', 'HIGH', 'lockingDown');
  await addIncident('alerting', 'MEDIUM', 'alerting');
  await addIncident('monitoring', 'LOW', 'monitoring');
  for (const zone of ['failed', 'closed']) await addIncident(zone, 'MEDIUM', 'unanswered');
  for (const zone of ['burning', 'held', 'unanswered']) await addIncident(zone, 'HIGH', 'unanswered');
  for (const location of ['burning', 'held', 'closed']) {
    await publish('security.incident.acknowledged', location, { incident_id: '1', location });
    await reaches(location, 'closed');
  }
  await publish('safety.fire.alarm', 'burning', {});
  await publish('security.door.forced', 'signals-door', {});
}

async function addCommands() {
  for (const id of ['door_unlock', 'door_lock', 'get_status']) await publish(`command.${id}`, 'Busy', {}, { id });
  for (const [metric, value] of Object.entries({ occupancy: 1, co2: 900 }))
    await publish('telemetry.point', 'office', { entity_id: metric, metric, value });
  const calls = ['unlock Busy', 'unlock burning-door', 'lock locking-door', 'alert escalating', 'alert signals'];
  await until(() => calls.every((call) => started.has(call)));
  const taken = async (agent) => Object.values((await system.inspect(agent, 'office'))?.context.commands ?? {});
  await until(
    async () => [...(await taken('energy')), ...(await taken('automation'))].filter((c) => c.taken).length > 2,
  );
}

/** What the release itself said of the store, for later ones to agree with. */
async function writeFacts() {
  const deadline = async (zone, delay) => (await view(zone)).timers.find(({ id }) => id.includes(delay)).at;
  const facts = {
    time: new Date().toISOString(),
    timeZone: options.timeZone,
    approval: (await system.approvals.list())[0].id,
    openIncident: (await system.inspect('security', 'signals')).context.watch.evidence.incident.id,
    lockdownEnds: await deadline('held', 'lockdownTime'),
    escalates: await deadline('unanswered', 'patience'),
    forgets: await deadline('closed', 'memory'),
  };
  writeFileSync(factsFile, JSON.stringify(facts));
}

/** Dies after the commit of the turn that emits this type, and before any receiver has that turn's outputs. */
function dieAt(type) {
  if (!options.nats) return system.subscribe(type, die);
  const { write } = Socket.prototype;
  Socket.prototype.write = function (bytes, ...rest) {
    const text = Buffer.from(bytes).toString();
    if (/PUB (citadel\.|callboard\.sys\.mail\.)/.test(text) && text.includes(type)) die();
    return write.call(this, bytes, ...rest);
  };
}

if (run === 'earlier') {
  await addIncident('escalating', 'HIGH', 'unanswered');
  await system.stop();
  die();
} else if (run === 'busy') {
  await addIncidents();
  await addCommands();
  await writeFacts();
  dieAt('citadel.security.lockdown.started');
  await report('announced', 'HIGH');
} else {
  await addIncident('held', 'HIGH', 'unanswered');
  await system.idle();
  writeFileSync(factsFile, JSON.stringify({ time: new Date().toISOString(), timeZone: options.timeZone }));
  dieAt('citadel.safety.fire.alarm');
  await publish('site.safety.fire.alarm', undefined, {});
}

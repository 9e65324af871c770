import type { CloudEvent } from 'callboard';
import * as type from '../../machines/events/names.js';
import type { RunningBuilding } from './building.js';
import { type Building, generateDay } from './day.js';

/** How many events are sent before waiting for them. Events that wait together share a commit. */
const IN_FLIGHT = 4000;

const figure = (value: number): string => Math.round(value).toLocaleString('en-US');
const step = (who: string, what: string): void => console.log(`  ${who.padEnd(10)} ${what}`);

/** Does something, waits for all that follows from it, and returns what was published on a subject meanwhile. */
async function watching({ system }: RunningBuilding, subject: string, act: () => Promise<unknown>) {
  const heard: Record<string, unknown>[] = [];
  const unsubscribe = system.subscribe(subject, ({ data }: CloudEvent) => void heard.push({ ...(data as object) }));
  await act();
  await system.idle();
  unsubscribe();
  return heard;
}

/** A day of sensor readings, as fast as the system takes them. */
export async function runDay({ system, commands }: RunningBuilding, building: Building, seed: number): Promise<void> {
  const events = [...generateDay(building, seed)].flat();
  const startedAt = performance.now();
  for (let start = 0; start < events.length; start += IN_FLIGHT) {
    await Promise.all(events.slice(start, start + IN_FLIGHT).map((event) => system.publish(event.type, event)));
  }
  await system.idle();
  const seconds = (performance.now() - startedAt) / 1000;

  const { processed, deadLettered } = await system.stats();
  const actors = await system.actors({ limit: Infinity });
  console.log(
    `${figure(events.length)} readings made ${figure(processed)} turns of ${actors.length} actors in ${seconds.toFixed(1)} s:`,
  );
  console.log(`${figure(processed / seconds)} turns/s, all committed to disk, with ${deadLettered} dead letters.`);

  console.log('\nThe commands that the policy allowed');
  const counts = new Map<string, number>();
  for (const { command, details } of commands) {
    const line = `${command.padEnd(20)} ${String(details.level ?? details.setpoint_f).padStart(4)}  ${details.reason}`;
    counts.set(line, (counts.get(line) ?? 0) + 1);
  }
  for (const [line, count] of [...counts].sort()) console.log(`  ${String(count).padStart(4)} × ${line}`);
  console.log('The agents keep real time, so what waits for a timer, such as lights going off, is still to come.');
}

/** A camera raises a critical incident, whose lockdown a person approves. */
export async function runIncident(building: RunningBuilding): Promise<void> {
  const { system, commands } = building;
  const publish = (eventType: string, data: object) =>
    system.publish(eventType, { type: eventType, subject: 'server-room', data });
  const raises = async (what: string, act: () => Promise<unknown>): Promise<void> => {
    step('sensors', what);
    for (const { incident_id, severity } of await watching(building, type.INCIDENT, act)) {
      step('security', `incident ${incident_id} is ${severity}`);
    }
  };

  console.log('\nAn incident in the server room');
  await raises('a badge is denied', () => publish(type.ACCESS_DENIED, { badge: 'b-417' }));
  await raises('a camera sees an intruder', () =>
    publish(type.CAMERA_ALARM, { camera_id: 'server-room-camera', severity: 'SEVERITY_CRITICAL' }),
  );

  const [approval] = await system.approvals.list();
  if (!approval) throw new Error('the critical incident did not ask for approval');
  step('policy', `${approval.tool} waits: ${approval.reason}`);
  step('operator', 'approves');
  const before = commands.length;
  const startedAt = performance.now();
  await system.approvals.decide(approval.id, { approve: true, by: 'demo-operator' });
  await system.idle();
  const elapsedMs = performance.now() - startedAt;
  for (const { command, details } of commands.slice(before)) {
    step('building', `${command} ${details.door_id ?? `${details.zone_id} ${details.level} (${details.reason})`}`);
  }
  const trail = (await system.audit.list({ limit: Infinity })).filter(({ callId }) => callId === approval.id);
  step('audit', trail.map(({ kind, outcome }) => `${kind} ${outcome}`).join(' → '));
  console.log(`The lockdown was carried out ${figure(elapsedMs)} ms after its approval.`);
}

/** The policy denies this at any hour. */
export async function runDenial(building: RunningBuilding): Promise<void> {
  console.log('\nAn action that the policy denies');
  step('operator', 'asks to lock fire-exit-1');
  const lock = () => building.system.publish(type.DOOR_LOCK, { type: type.DOOR_LOCK, subject: 'fire-exit-1' });
  for (const { outcome, reason } of await watching(building, type.DOOR_RESULT, lock))
    step('policy', `${outcome}: ${reason}`);
}

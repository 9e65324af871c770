// What a story's events mean by the manual. It shares no code with the machines.
import type { Past } from 'callboard/testing';

export const MINUTE = 60_000;
export const DAY_MS = 24 * 60 * MINUTE;
export const DOORS: Record<string, string[]> = {
  lobby: ['lobby'],
  lab: ['lab-east', 'lab-west'],
  'server-room': ['server-room'],
  'loading-dock': ['loading-dock'],
};
/** A door that the site file lacks. Only a fire of the whole site concerns it, once it has had a command. */
export const UNLISTED = 'shed';

export interface Input {
  /** Without `citadel.` */
  type: string;
  id: string;
  data: any;
  zone: string;
  door: string;
  /** When it was sent, and its place in the story, which orders those of one moment. */
  at: number;
  place: number;
  /** The time that it gives, which may be in the future. */
  stated: number | undefined;
  /** The earliest and the latest at which it happened. They differ if a crash may have put off its acceptance. */
  from: number;
  until: number;
  /** A repeat may or may not be dropped. */
  repeat: boolean;
}

/** An event on another type's subject must count for nothing. */
export function inputsOf({ story }: Past): Input[] {
  return story.flatMap((step: any, place) => {
    if (!step.publish || step.stray) return [];
    const { type, id, subject, time, data = {} } = step.event;
    const door = data.door_id || subject;
    const zoneOfDoor = Object.keys(DOORS).find((zone) => DOORS[zone]!.includes(door));
    const stated = [time, data.timestamp].map(Date.parse).find((ms) => ms > Date.UTC(2002, 0));
    const next: any = story.slice(place).find((one) => !('publish' in one));
    const downtimeMs = typeof next?.crash === 'number' ? (next.downtimeMs ?? 0) : 0;
    return {
      type: type.replace('citadel.', ''),
      id,
      data,
      zone: data.location || data.zone_id || zoneOfDoor || subject,
      door,
      at: step.at,
      place,
      stated,
      from: Math.min(stated ?? Infinity, step.at),
      until: Math.min(stated ?? Infinity, step.at + downtimeMs),
      repeat: step.repeat === true,
    };
  });
}

/** A person's decisions on lockdowns. An incident's actor has the key `incident/<id>/<zone>`. */
export function decisionsOf({ story }: Past) {
  return story.flatMap((step: any, place) => {
    if (!step.approve && !step.reject) return [];
    const [, id, zone] = step.key.split('/');
    return { id: id as string, zone: zone as string, at: step.at as number, place, approved: 'approve' in step };
  });
}

const LEVELS = ['UNSPECIFIED', 'LOW', 'MEDIUM', 'HIGH', 'CRITICAL'];
export const [MEDIUM, HIGH, CRITICAL] = [2, 3, 4];

/** A name that is not known counts as medium. */
export function levelOf(severity: unknown = 0): number {
  const level = typeof severity === 'number' ? severity : LEVELS.indexOf(String(severity).replace('SEVERITY_', ''));
  return level < 0 ? MEDIUM : level;
}

const POINTS: Record<string, number> = {
  'security.door.forced': 3,
  'security.camera.alarm': 3,
  'telemetry.point': 2,
  'security.door.held': 1,
  'security.access.denied': 1,
};

export const isDay = (ms: number) => new Date(ms).getUTCHours() >= 6 && new Date(ms).getUTCHours() < 22;
const isOpen = (ms: number) => isDay(ms) && ![0, 6].includes(new Date(ms).getUTCDay());

export const isSignal = ({ type, data, until }: Input): boolean =>
  type in POINTS && (type !== 'telemetry.point' || (data.metric !== 'co2' && data.value > 0 && !isOpen(until)));

/** The severity that some signals add up to, by their points alone. */
export function levelByPoints(signals: Input[]): number {
  const points = Object.entries(POINTS).reduce((sum, [kind, each]) => {
    const count = signals.filter(({ type }) => type === kind).length;
    return sum + each * Math.min(count, kind === 'security.access.denied' ? 3 : 1);
  }, 0);
  return points >= 8 ? CRITICAL : points >= 5 ? HIGH : points >= 3 ? MEDIUM : 0;
}

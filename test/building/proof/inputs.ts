// What a story's events mean by the manual. It shares no code with the machines.
import type { Past } from 'callboard/testing';

export const MINUTE = 60_000;
export const DOORS: Record<string, string[]> = {
  lobby: ['lobby'],
  lab: ['lab-east', 'lab-west'],
  'server-room': ['server-room'],
  'loading-dock': ['loading-dock'],
};

export interface Input {
  /** Without `citadel.` */
  type: string;
  data: any;
  zone: string;
  door: string;
  /** When it was sent. */
  at: number;
  /** The earliest and the latest at which it happened. They differ if a crash may have put off its acceptance. */
  from: number;
  until: number;
  /** A repeat may or may not be dropped. */
  repeat: boolean;
}

/** An event on another type's subject must count for nothing. */
export function inputsOf({ story, outages }: Past): Input[] {
  return story.flatMap((step: any, place) => {
    if (!step.publish || step.stray) return [];
    const { type, subject, time, data = {} } = step.event;
    const door = data.door_id || subject;
    const zoneOfDoor = /\.(door|access)\./.test(type) && Object.keys(DOORS).find((zone) => DOORS[zone]!.includes(door));
    const stated = time && Date.parse(time);
    const mayCrash = typeof (story.slice(0, place).findLast((one) => !('publish' in one)) as any)?.crash === 'number';
    const accepted = (mayCrash ? outages : []).reduce((at, { from, to }) => (from === at ? to : at), step.at);
    return {
      type: type.replace('citadel.', ''),
      data,
      zone: data.location || data.zone_id || zoneOfDoor || subject,
      door,
      at: step.at,
      from: stated || step.at,
      until: stated || accepted,
      repeat: step.repeat === true,
    };
  });
}

/** The changes of a zone's fire alarm. `on` is undefined while the story leaves it open. */
export function fireOf(inputs: Input[], zone: string) {
  const changes: { at: number; on: boolean | undefined }[] = [{ at: 0, on: false }];
  let alarms: { input: Input; sure: boolean }[] = [];
  for (const input of inputs) {
    const [, site, what] = /^(site\.)?safety\.fire\.(.*)/.exec(input.type) ?? [];
    if (what === 'alarm') alarms.push({ input, sure: !input.repeat });
    if (what === 'cleared') {
      const covered = alarms.filter(
        (alarm) => site || (!alarm.input.type.startsWith('site') && alarm.input.zone === input.zone),
      );
      const isOutdated = covered.some((alarm) => alarm.sure && alarm.input.from > input.until);
      const isOpen = input.repeat || covered.some((alarm) => alarm.input.until > input.from);
      if (!isOutdated && isOpen) for (const alarm of covered) alarm.sure = false;
      else if (!isOutdated) alarms = alarms.filter((alarm) => !covered.includes(alarm));
    }
    const here = alarms.filter((alarm) => alarm.input.type.startsWith('site') || alarm.input.zone === zone);
    const on = here.some(({ sure }) => sure) || (here.length === 0 ? false : undefined);
    if (on !== changes.at(-1)!.on) changes.push({ at: input.at, on });
  }
  return changes;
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

const isNight = (ms: number) => new Date(ms).getUTCHours() < 6 || new Date(ms).getUTCHours() >= 22;
export const isDay = (ms: number) => !isNight(ms);

export const isSignal = ({ type, data, until }: Input): boolean =>
  type in POINTS && (type !== 'telemetry.point' || (data.metric === 'motion' && data.value > 0 && isNight(until)));

/** The severity that some signals add up to, by their points alone. */
export function levelByPoints(signals: Input[]): number {
  const points = Object.entries(POINTS).reduce((sum, [kind, each]) => {
    const count = signals.filter(({ type }) => type === kind).length;
    return sum + each * Math.min(count, kind === 'security.access.denied' ? 3 : 1);
  }, 0);
  return points >= 8 ? CRITICAL : points >= 5 ? HIGH : points >= 3 ? MEDIUM : 0;
}

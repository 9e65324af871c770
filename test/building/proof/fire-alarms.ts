// Which fire alarms are on, by the manual.
import { DAY_MS, type Input, MINUTE, UNLISTED } from './inputs.js';

const SITE = '';

type Dated = { zone: string; stated: number | undefined; happened: number };
/** By zone, the alarm that is on and the last all-clear; whether an event was ignored, and the unlisted door known. */
type Panel = { alarms: Record<string, Dated>; clears: Record<string, Dated>; ignored: boolean; joined?: boolean };

/** All of a story's events have one source. */
const shareClock = (one: Dated, other: Dated) => Math.abs(one.stated! - other.stated!) < DAY_MS;
const isBefore = (one: Dated, other: Dated) =>
  shareClock(one, other) ? one.stated! < other.stated! : one.happened < other.happened;
const covers = (clear: Dated, alarm: Dated) => clear.zone === SITE || clear.zone === alarm.zone;

const isNoLater = (one: Dated, other: Dated) => shareClock(one, other) && one.stated! <= other.stated!;

function withLatest(known: Record<string, Dated>, event: Dated) {
  const last = known[event.zone];
  return last && (isBefore(event, last) || isNoLater(event, last)) ? known : { ...known, [event.zone]: event };
}

function afterAlarm(panel: Panel, alarm: Dated): Panel {
  const isOver = Object.values(panel.clears).some(
    (clear) =>
      covers(clear, alarm) &&
      shareClock(clear, alarm) &&
      isBefore(alarm, clear) &&
      alarm.happened < clear.happened + MINUTE,
  );
  return isOver ? { ...panel, ignored: true } : { ...panel, alarms: withLatest(panel.alarms, alarm) };
}

function afterClear(panel: Panel, clear: Dated): Panel {
  const isOld = Object.values(panel.clears).some((known) => covers(known, clear) && isNoLater(clear, known));
  const ends = (alarm: Dated) => (isOld ? shareClock(alarm, clear) && isBefore(alarm, clear) : !isBefore(clear, alarm));
  const left = Object.values(panel.alarms).filter((alarm) => !covers(clear, alarm) || !ends(alarm));
  const alarms = Object.fromEntries(left.map((alarm) => [alarm.zone, alarm]));
  const ignored = panel.ignored || left.some((alarm) => covers(clear, alarm));
  return { ...panel, alarms, ignored, clears: withLatest(panel.clears, clear) };
}

const afterCommand = (panel: Panel): Panel => ({ ...panel, joined: true });

/**
 * What the panel may show after each fire event. A story can leave it open whether a repeat was dropped, or when an
 * event was accepted, so every possibility is followed.
 */
export function panelsOf(inputs: Input[]) {
  let panels: Panel[] = [{ alarms: {}, clears: {}, ignored: false }];
  const history = [{ at: 0, panels }];
  for (const { type, zone, at, stated, from, until, repeat } of inputs) {
    if (!type.includes('.fire.') && zone !== UNLISTED) continue;
    const after = zone === UNLISTED ? afterCommand : type.endsWith('alarm') ? afterAlarm : afterClear;
    const events = [from, until].map((happened) => ({
      zone: type.startsWith('site.') ? SITE : zone,
      stated,
      happened,
    }));
    const next = [...panels.flatMap((panel) => events.map((event) => after(panel, event))), ...(repeat ? panels : [])];
    panels = [...new Map(next.map((panel) => [JSON.stringify(panel), panel])).values()];
    history.push({ at, panels });
  }
  return history;
}

/** The changes of a zone's alarm. `on` is undefined while the story leaves it open. */
export function fireOf(history: ReturnType<typeof panelsOf>, zone: string) {
  return history
    .map(({ at, panels }) => {
      const answers = panels.map(
        ({ alarms, joined = false }) => zone in alarms || (SITE in alarms && (joined || zone !== UNLISTED)),
      );
      return { at, on: new Set(answers).size === 1 ? answers[0] : undefined };
    })
    .filter(({ on }, number, all) => number === 0 || on !== all[number - 1]!.on);
}

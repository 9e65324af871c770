import { CallboardError, quote } from './errors.js';

/** The time in the system's time zone. Policies are given it, because compiled Rego has no `time.*` built-ins. */
export interface LocalTime {
  /** 0 to 23. */
  hour: number;
  minute: number;
  /** As Rego's `time.weekday` gives it: `Monday`. */
  weekday: string;
  /** `YYYY-MM-DD`. */
  date: string;
  timeZone: string;
}

/** Reads the wall clock of a time zone, by default the machine's. */
export function localTimeIn(timeZone: string | undefined): { timeZone: string; at(ms: number): LocalTime } {
  // A process's first `DateTimeFormat` takes as long to make as this package takes to load, so it is made on first use.
  // Only a zone that the user gave is tried at once, so that a wrong name fails early.
  let format = timeZone === undefined ? undefined : formatIn(timeZone);
  let name = timeZone;
  const nameOfZone = (): string => {
    format ??= formatIn(undefined);
    // The resolved `timeZone` is undefined when `TZ` holds a zone that Node has no name for.
    name ??= format.resolvedOptions().timeZone ?? process.env.TZ ?? 'UTC';
    return name;
  };
  let second = Number.NaN;
  let latest: LocalTime;

  function read(ms: number): LocalTime {
    format ??= formatIn(undefined);
    const parts = Object.fromEntries(format.formatToParts(ms).map(({ type, value }) => [type, value]));
    return {
      hour: Number(parts.hour),
      minute: Number(parts.minute),
      weekday: parts.weekday!,
      date: `${parts.year!.padStart(4, '0')}-${parts.month}-${parts.day}`,
      timeZone: nameOfZone(),
    };
  }

  return {
    get timeZone() {
      return nameOfZone();
    },
    at(ms) {
      // Formatting costs as much as a whole policy decision, so the result is reused within the same second.
      if (Math.floor(ms / 1000) !== second) {
        latest = read(ms);
        second = Math.floor(ms / 1000);
      }
      return { ...latest };
    },
  };
}

/** Each partition asks for one, and all ask for the same. The machine's own zone can change, so that is not kept. */
let last: { timeZone: string; format: Intl.DateTimeFormat } | undefined;

function formatIn(timeZone: string | undefined): Intl.DateTimeFormat {
  if (timeZone === undefined) return newFormat(timeZone);
  if (last?.timeZone !== timeZone) last = { timeZone, format: newFormat(timeZone) };
  return last.format;
}

function newFormat(timeZone: string | undefined): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat('en-US', {
      timeZone,
      hourCycle: 'h23',
      weekday: 'long',
      year: 'numeric',
      month: '2-digit',
      day: '2-digit',
      hour: 'numeric',
      minute: 'numeric',
    });
  } catch (cause) {
    const message = `\`timeZone\` must be an IANA name such as "Europe/Berlin" or "UTC", not ${quote(timeZone)}.`;
    throw new CallboardError('INVALID_OPTION', message, { cause });
  }
}

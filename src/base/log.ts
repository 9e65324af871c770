import type pino from 'pino';
import { loadDependency } from './lazy.js';

export type LogLevel = 'debug' | 'info' | 'warn' | 'error';

/** Where callboard logs. A pino logger fits, and so does `console`. */
export type Logger = Record<LogLevel, (fields: Record<string, unknown>, message: string) => void> & {
  /** Each turn is logged only if this says at the start that `'debug'` is on, as pino's does. */
  isLevelEnabled?(level: LogLevel): boolean;
};

export const LOG_LEVELS: readonly LogLevel[] = ['debug', 'info', 'warn', 'error'];

export function loggerOf(write: (level: LogLevel, fields: Record<string, unknown>, message: string) => void): Logger {
  const at = (level: LogLevel) => (fields: Record<string, unknown>, message: string) => write(level, fields, message);
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}

export const silentLogger: Logger = loggerOf(() => {});

/** JSON lines on standard error. */
export function standardLogger(least: LogLevel = 'info'): Logger {
  let logger: pino.Logger | undefined;
  const isLevelEnabled = (level: LogLevel): boolean => LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(least);
  const lines = loggerOf((level, fields, message) => {
    if (!isLevelEnabled(level)) return;
    logger ??= loadDependency<typeof pino>('pino')({ name: 'callboard', level: least }, process.stderr);
    logger[level](fields, message);
  });
  return { ...lines, isLevelEnabled };
}

/** Resolves the `logger` option, which is a logger, the lowest level to write to standard error, or `false`. */
export function loggerFor(option: Logger | LogLevel | false = 'info'): Logger {
  return typeof option === 'string' ? standardLogger(option) : option || silentLogger;
}

const MAX_LINES_PER_SECOND = 20;

/** Holds each message to a few lines a second, so that a flood of bad events cannot flood the log as well. */
export function throttled(logger: Logger, now: () => number): Logger {
  const seen = new Map<string, { second: number; lines: number; omitted: number }>();
  return loggerOf((level, fields, message) => {
    const second = Math.floor(now() / 1000);
    const state = seen.get(message) ?? { second, lines: 0, omitted: 0 };
    seen.set(message, state);
    if (state.second !== second) Object.assign(state, { second, lines: 0 });
    if (++state.lines > MAX_LINES_PER_SECOND) {
      state.omitted++;
      return;
    }
    logger[level](state.omitted > 0 ? { ...fields, omittedBefore: state.omitted } : fields, message);
    state.omitted = 0;
  });
}

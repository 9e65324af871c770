import { CALL_CONTENDERS } from '../calls/contenders.js';
import { type Durations, measureContenders, type Results } from '../calls/measure.js';
import type { Options } from '../options.js';

const FULL_MS: Durations = { warmUp: 1500, trial: 1000, rate: 2000, quiet: 500, loaded: 1500 };

export function measureCalls(options: Options): Promise<Results> {
  return measureContenders('calls', CALL_CONTENDERS, FULL_MS, options);
}

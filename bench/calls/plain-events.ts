import type { System } from 'callboard';
import { type Home, startSystem } from '../contenders/callboard.js';
import { checkEndState, endStateOf, expectedEndState } from '../end-state.js';
import { AGENT } from '../machine.js';
import { eventAt } from '../workload.js';
import type { RunningContender, Surroundings } from './contender.js';

/** Sends the events of the throughput suite, which call no tool. */
export function plainEvents(system: System) {
  let count = 0;
  return {
    send() {
      const event = eventAt(count++);
      return system.send(AGENT, event.subject, event);
    },
    async check() {
      if (count === 0) return;
      const actual = await endStateOf((key) => system.inspect(AGENT, key));
      checkEndState('the plain events', actual, expectedEndState([{ first: 0, count }]));
    },
  };
}

export async function start(surroundings: Surroundings, home: Home): Promise<RunningContender> {
  const system = await startSystem(surroundings, { home });
  const { send, check } = plainEvents(system);
  return { next: send, settle: () => system.idle(), check, stop: () => system.stop() };
}

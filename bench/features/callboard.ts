import type { System } from 'callboard';
import type { RunningContender, Store, Surroundings } from '../calls/contender.js';
import { type Model, NumberedEvents } from '../calls/numbered-events.js';
import { startSystem } from '../contenders/callboard.js';
import { waitForCount } from '../wait.js';
import { Arrivals } from './arrivals.js';
import { counter, counterWithLines, EMITTED, type Feature, TICKED, TIMER_MS, toldKey } from './counter.js';

type Driver = Omit<RunningContender, 'stop'>;

const tick = (seq: number) => ({ type: TICKED, data: { seq } });

/** Sends to the agent's actors, and checks their contexts. Each feature changes a part of this. */
function sending<State>(system: System, agent: Feature, model: Model<State>) {
  const events = new NumberedEvents(model);
  const deliver = (key: string, seq: number) => system.send(agent, key, tick(seq));
  return {
    events,
    deliver,
    next: () => events.send(deliver),
    settle: () => system.idle(),
    check: () => events.check(async (key) => (await system.inspect(agent, key))?.context),
  };
}

const DRIVERS: Record<Feature, (system: System) => Driver> = {
  plain: (system) => sending(system, 'plain', counter),

  context: (system) => sending(system, 'context', counterWithLines),

  ask(system) {
    const plain = sending(system, 'ask', counter);
    const ask = () => plain.events.ask((key, seq) => system.ask('ask', key, tick(seq)));
    return { ...plain, next: ask, completeOne: ask };
  },

  emit(system) {
    const plain = sending(system, 'emit', counter);
    const arrivals = new Arrivals();
    system.subscribe(EMITTED, ({ data }) => arrivals.add((data as { seq: number }).seq));
    return {
      ...plain,
      async settle() {
        await plain.settle();
        await waitForCount('emitted events', plain.events.count, () => arrivals.count);
      },
      async check() {
        await plain.check();
        arrivals.check(plain.events.count);
      },
    };
  },

  tell(system) {
    const plain = sending(system, 'tell', counter);
    return {
      ...plain,
      async check() {
        await plain.check();
        await plain.events.check(async (key) => (await system.inspect('plain', toldKey(key)))?.context);
      },
    };
  },

  timer(system) {
    const plain = sending(system, 'timer', counter);
    const lastSentAtMs = new Map<string, number>();
    function deliver(key: string, seq: number) {
      lastSentAtMs.set(key, Date.now());
      return plain.deliver(key, seq);
    }
    async function checkTimer([key, sentAtMs]: [string, number]) {
      const timers = (await system.inspect('timer', key, { details: true }))?.timers ?? [];
      if (timers.length === 1 && new Date(timers[0]!.at).getTime() >= sentAtMs + TIMER_MS) return;
      throw new Error(`${key} has the timers ${JSON.stringify(timers)}, not one that its last event set`);
    }
    return {
      ...plain,
      next: () => plain.events.send(deliver),
      async check() {
        await plain.check();
        await Promise.all([...lastSentAtMs].map(checkTimer));
      },
    };
  },
};

export async function start(surroundings: Surroundings, feature: Feature, home: Store): Promise<RunningContender> {
  const system = await startSystem(surroundings, { home, agents: 'features' });
  return { ...DRIVERS[feature](system), stop: () => system.stop() };
}

// Plain XState and zod, so that the baseline runs the very same machine without loading callboard.
import { assign, emit, setup } from 'xstate';
import { z } from 'zod';
import { foldChecksum } from './workload.js';

export const AGENT = 'zone';
export const PROBE_ANSWERED = 'zone.answered';

const seq = z.number().int().nonnegative();

export const schemas = {
  'zone.temperature': z.object({ seq, celsius: z.number().min(-50).max(100) }),
  'zone.occupancy': z.object({ seq, people: z.number().int().nonnegative() }),
  'zone.air': z.object({ seq, co2Ppm: z.number().int().positive() }),
  'zone.probed': z.object({ seq }),
};

export type EventType = keyof typeof schemas;
export type ZoneEvent = { [T in EventType]: { type: T; data: z.infer<(typeof schemas)[T]> } }[EventType];

type Emitted =
  { type: typeof PROBE_ANSWERED; data: { seq: number } } | { type: 'zone.stale'; data: { co2Ppm: number } };

export interface ZoneContext {
  zone: string;
  celsius: number;
  people: number;
  co2Ppm: number;
  setpoint: number;
  cycles: number;
  seen: number;
  /** Differs if any event was lost, repeated or taken out of order. */
  checksum: number;
}

const DEADBAND_CELSIUS = 2;
const STALE_AIR_PPM = 1500;

export const record = ({ context, event }: { context: ZoneContext; event: ZoneEvent }) => ({
  celsius: event.type === 'zone.temperature' ? event.data.celsius : context.celsius,
  people: event.type === 'zone.occupancy' ? event.data.people : context.people,
  co2Ppm: event.type === 'zone.air' ? event.data.co2Ppm : context.co2Ppm,
  seen: context.seen + 1,
  checksum: foldChecksum(context.checksum, event.data.seq),
});

/** One room's climate control. It has no timers, so its state depends on the events alone. */
export const machine = setup({
  types: {} as { context: ZoneContext; events: ZoneEvent; input: { key: string }; emitted: Emitted },
  actions: {
    record: assign(record),
    countCycle: assign({ cycles: ({ context }) => context.cycles + 1 }),
  },
  guards: {
    cold: ({ context, event }) =>
      event.type === 'zone.temperature' && event.data.celsius < context.setpoint - DEADBAND_CELSIUS,
    hot: ({ context, event }) =>
      event.type === 'zone.temperature' && event.data.celsius > context.setpoint + DEADBAND_CELSIUS,
    warmEnough: ({ context, event }) => event.type === 'zone.temperature' && event.data.celsius >= context.setpoint,
    coolEnough: ({ context, event }) => event.type === 'zone.temperature' && event.data.celsius <= context.setpoint,
  },
}).createMachine({
  context: ({ input }) => ({
    zone: input.key,
    celsius: 20,
    people: 0,
    co2Ppm: 400,
    setpoint: 17,
    cycles: 0,
    seen: 0,
    checksum: 0,
  }),
  initial: 'vacant',
  on: {
    'zone.temperature': { actions: 'record' },
    'zone.occupancy': { actions: 'record' },
    'zone.air': { actions: 'record' },
    'zone.probed': {
      actions: ['record', emit(({ event }) => ({ type: PROBE_ANSWERED, data: { seq: event.data.seq } }))],
    },
  },
  states: {
    vacant: {
      entry: assign({ setpoint: 17 }),
      on: { 'zone.occupancy': { guard: ({ event }) => event.data.people > 0, target: 'occupied', actions: 'record' } },
    },
    occupied: {
      entry: assign({ setpoint: 21.5 }),
      initial: 'regulating',
      on: { 'zone.occupancy': { guard: ({ event }) => event.data.people === 0, target: 'vacant', actions: 'record' } },
      states: {
        regulating: {
          initial: 'steady',
          on: {
            'zone.air': {
              guard: ({ event }) => event.data.co2Ppm >= STALE_AIR_PPM,
              target: 'airing',
              actions: 'record',
            },
          },
          states: {
            steady: {
              on: {
                'zone.temperature': [
                  { guard: 'cold', target: 'heating', actions: 'record' },
                  { guard: 'hot', target: 'cooling', actions: 'record' },
                ],
              },
            },
            heating: {
              entry: 'countCycle',
              on: { 'zone.temperature': { guard: 'warmEnough', target: 'steady', actions: 'record' } },
            },
            cooling: {
              entry: 'countCycle',
              on: { 'zone.temperature': { guard: 'coolEnough', target: 'steady', actions: 'record' } },
            },
          },
        },
        airing: {
          entry: emit(({ context }) => ({ type: 'zone.stale', data: { co2Ppm: context.co2Ppm } })),
          on: {
            'zone.air': {
              guard: ({ event }) => event.data.co2Ppm < STALE_AIR_PPM,
              target: 'regulating',
              actions: 'record',
            },
          },
        },
      },
    },
  },
});

// Plain XState, so that the hand-rolled stack runs the very same machine. It takes the throughput suite's events.
import { assign, emit, sendParent, sendTo, setup, spawnChild } from 'xstate';
import { PROBE_ANSWERED, type ZoneEvent } from '../machine.js';
import { foldChecksum } from '../workload.js';
import { CHILDREN, childAt, type ParentContext } from './family-model.js';

const IDS = Array.from({ length: CHILDREN }, (_, at) => `sensor-${at}`);

const sensor = setup({
  types: {} as { context: { checksum: number }; events: { type: 'read'; seq: number } },
}).createMachine({
  context: { checksum: 0 },
  on: {
    read: {
      actions: [
        assign({ checksum: ({ context, event }) => foldChecksum(context.checksum, event.seq) }),
        sendParent(({ context }) => ({ type: 'reported', checksum: context.checksum })),
      ],
    },
  },
});

type Events = ZoneEvent | { type: 'reported'; checksum: number };

const seqOf = (event: Events): number => (event as ZoneEvent).data.seq;

/** Passes each event to one of its ten children, which changes its context and reports back. */
export const family = setup({
  types: {} as { context: ParentContext; events: Events },
  actors: { sensor },
  actions: {
    passOn: sendTo(
      ({ event }) => IDS[childAt(seqOf(event))]!,
      ({ event }) => ({ type: 'read', seq: seqOf(event) }),
    ),
  },
}).createMachine({
  context: { seen: 0, checksum: 0 },
  entry: IDS.map((id) => spawnChild('sensor', { id })),
  initial: 'open',
  states: {
    open: {
      on: {
        'zone.*': { actions: 'passOn' },
        'zone.probed': { actions: ['passOn', emit(({ event }) => ({ type: PROBE_ANSWERED, data: event.data }))] },
        reported: {
          actions: assign(({ context, event }) => ({
            seen: context.seen + 1,
            checksum: foldChecksum(context.checksum, event.checksum),
          })),
        },
      },
    },
  },
});

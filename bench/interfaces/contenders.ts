import type { Contender } from '../calls/contender.js';
import type { Size } from './basket.js';

/** In the order of their turns. `inFlight` is for small events: HTTP needs a connection for each. */
const WAYS = {
  http: { description: 'the HTTP API of callboard run, on the embedded store', inFlight: 256, onJetStream: false },
  embedded: { description: 'the methods of a system on the embedded store', inFlight: 5000, onJetStream: false },
  client: { description: 'the methods of a connectSystem client, on JetStream', inFlight: 5000, onJetStream: true },
  nats: { description: 'nats.js, to a node on JetStream', inFlight: 5000, onJetStream: true },
};
const LARGE_IN_FLIGHT = 64;
const SIZES: Size[] = ['small', 'large'];
const ACTS = ['send', 'ask'] as const;

export type Way = keyof typeof WAYS;

export interface Row {
  way: Way;
  act: (typeof ACTS)[number];
  size: Size;
  inFlight: number;
}

export interface InterfaceContender extends Contender {
  /** The embedded method that does the same. */
  against: string;
}

function contenderOf(way: Way, act: Row['act'], size: Size): InterfaceContender {
  const inFlight = size === 'small' ? WAYS[way].inFlight : LARGE_IN_FLIGHT;
  const nameBy = (one: Way) => `${one}-${act}-${size}`;
  return {
    name: nameBy(way),
    against: nameBy('embedded'),
    description: `a ${size} ${act} through ${WAYS[way].description}`,
    unit: act === 'ask' ? 'asks' : 'events',
    measures: ['rate', 'quiet'],
    inFlight: [inFlight],
    group: `a ${size} ${act}`,
    needsJetStream: WAYS[way].onJetStream,
    start: async (surroundings) => (await import('./ways.js')).start(surroundings, { way, act, size, inFlight }),
  };
}

export const INTERFACE_CONTENDERS: InterfaceContender[] = SIZES.flatMap((size) =>
  ACTS.flatMap((act) => (Object.keys(WAYS) as Way[]).map((way) => contenderOf(way, act, size))),
);

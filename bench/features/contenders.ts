import type { Contender, Store } from '../calls/contender.js';
import type { Feature } from './counter.js';

const IN_FLIGHT = 10_000;

export interface FeatureContender extends Contender {
  /** Whose rate this one's is divided by. */
  against?: string;
  /** The least that the result should be. */
  target?: number;
}

/** In the order of their turns, with the plain event in the middle. */
const FEATURES: Record<Feature, { description: string; targets?: Partial<Record<Store, number>> }> = {
  context: { description: 'an event that changes one of 100 order lines', targets: { embedded: 0.3, jetstream: 0.3 } },
  tell: { description: 'an event that tells another actor', targets: { jetstream: 0.7 } },
  emit: { description: 'an event that emits one event', targets: { jetstream: 0.6 } },
  plain: { description: 'an event that changes one number' },
  ask: { description: 'an ask that changes one number', targets: { embedded: 0.5, jetstream: 0.5 } },
  timer: { description: 'an event that sets a timer again' },
};

function onStore(store: Store): FeatureContender[] {
  return (Object.keys(FEATURES) as Feature[]).map((feature) => ({
    name: `${feature}-${store}`,
    description: `${FEATURES[feature].description}, on ${store === 'embedded' ? 'the embedded store' : 'JetStream'}`,
    unit: feature === 'ask' ? 'asks' : 'events',
    measures: feature === 'ask' ? ['rate', 'quiet'] : ['rate'],
    inFlight: [IN_FLIGHT],
    needsJetStream: store === 'jetstream',
    against: feature === 'plain' ? undefined : `plain-${store}`,
    target: FEATURES[feature].targets?.[store],
    start: async (surroundings) => (await import('./callboard.js')).start(surroundings, feature, store),
  }));
}

export const FEATURE_CONTENDERS: FeatureContender[] = [...onStore('embedded'), ...onStore('jetstream')];

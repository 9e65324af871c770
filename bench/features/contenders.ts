import type { Contender, Store } from '../calls/contender.js';
import { installedVersion, installPeers } from '../peers/install.js';
import type { Feature } from './counter.js';
import { PEER_ACTORS, PEER_IN_FLIGHT } from './peer-asks.js';

const IN_FLIGHT = 10_000;
/** Both peers need 22 or later. */
const PEERS_NODE = 24;

export interface FeatureContender extends Contender {
  /** Whose rate this one's is compared with. */
  against?: string;
  /** The least that this one's should be, as a multiple of that. */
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
    group: store,
    needsJetStream: store === 'jetstream',
    against: feature === 'plain' ? undefined : `plain-${store}`,
    target: FEATURES[feature].targets?.[store],
    start: async (surroundings) => (await import('./callboard.js')).start(surroundings, feature, store),
  }));
}

/** The peers are JavaScript, and named only at run time, so that the types check without their packages. */
function peer(name: string, packageName: string, description: string): FeatureContender {
  return {
    name,
    description,
    unit: 'asks',
    measures: ['rate', 'quiet'],
    inFlight: PEER_IN_FLIGHT,
    group: 'embedded',
    isPeer: true,
    against: 'ask-embedded',
    async prepare() {
      installPeers();
      const node = await (await import('../../.ci/package/node-binary.js')).nodeBinary(PEERS_NODE);
      const version = `${packageName} ${installedVersion(packageName)} on Node ${PEERS_NODE}`;
      return { node, versions: `${version}, with ${PEER_ACTORS} actors` };
    },
    start: async (surroundings) => (await import(`../peers/${name}.js`)).start(surroundings),
  };
}

export const FEATURE_CONTENDERS: FeatureContender[] = [
  ...onStore('embedded'),
  peer('durable-objects', 'miniflare', 'an ask of a Durable Object on Miniflare, which stores its number in SQLite'),
  peer(
    'effect-cluster',
    'effect',
    "an ask of an entity of Effect's cluster, which stores the request and reply in SQLite",
  ),
  ...onStore('jetstream'),
];

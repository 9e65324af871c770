import type { RunningContender } from '../calls/contender.js';
import { NumberedEvents } from '../calls/numbered-events.js';
import { counter } from './counter.js';

/** Fewer than callboard has, which favours the peers: in a round they could not even start 10,000. */
export const PEER_ACTORS = 100;
export const PEER_IN_FLIGHT = [16, 64];

interface Peer {
  /** Resolves to the actor's new checksum, once the peer has stored what it stores. */
  ask(key: string, seq: number): Promise<number>;
  checksumOf(key: string): Promise<number>;
}

/** Asks a peer what `ask-embedded` asks callboard, and checks it in the same way. */
export function askingPeer(peer: Peer): Omit<RunningContender, 'stop'> {
  const events = new NumberedEvents({ ...counter, actors: PEER_ACTORS });
  const lastAsks = new Map<string, Promise<unknown>>();

  /** Two requests to one actor that are in flight together may arrive in either order. */
  function afterLastAsk(key: string, seq: number) {
    const answer = Promise.resolve(lastAsks.get(key)).then(() => peer.ask(key, seq));
    lastAsks.set(key, answer);
    return answer;
  }

  const ask = () => events.ask(afterLastAsk);
  return {
    next: ask,
    completeOne: ask,
    // An answer comes only after its commit, so nothing is left to wait for.
    settle: async () => {},
    check: () => events.check(async (key) => ({ checksum: await peer.checksumOf(key) })),
  };
}

/**
 * A browser opens six connections to an HTTP/1.1 host, for all its tabs together, and a stream holds one. So only the tabs
 * that were last looked at have a stream. The others ask the same of the service again and again.
 */
const MAX_STREAMS = 3;

interface Claim {
  tab: number;
  at: number;
}

const channel = new BroadcastChannel('callboard streams');
const tab = Math.random();
/** The tabs that have claimed a stream since this one did. */
const later = new Set<number>();

export const mayStream = (): boolean => later.size < MAX_STREAMS;

export function claimStream(onOtherClaim: () => void): void {
  const own: Claim = { tab, at: Date.now() };
  later.clear();
  channel.postMessage(own);
  channel.onmessage = ({ data }: MessageEvent<Claim>) => {
    if ((data.at - own.at || data.tab - tab) > 0) later.add(data.tab);
    onOtherClaim();
  };
}

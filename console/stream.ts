import { ApiError, refused, send } from './api.js';
import { claimStream, mayStream } from './tabs.js';

/** What a path answers. The last value stays through a failure. */
export interface Live<Value> {
  value?: Value | undefined;
  error?: ApiError | undefined;
  /** The system has not answered for some seconds. */
  late?: boolean;
}

/** `slow`: the service is there, but what it sends is not current. */
export type Link = 'connecting' | 'live' | 'slow' | 'offline';

interface Follower {
  path: string;
  /** It goes on while the tab is hidden. */
  always: boolean;
  onChange(): void;
}

interface Change {
  path: string;
  tag: string;
  value?: unknown;
  error?: { status: number; message: string };
  late?: boolean;
}

/** The service sends something every three seconds. */
const SILENCE_MS = 7000;
const PAUSE_MS = 1000;

const followers = new Set<Follower>();
const answers = new Map<string, Live<unknown> & { tag: string }>();
let reached: boolean | undefined;
let current: { asked: string; stop: AbortController } | undefined;

export const answerTo = (path: string): Live<unknown> => answers.get(path) ?? {};

export function linkState(): Link {
  if (!reached) return reached === undefined ? 'connecting' : 'offline';
  return [...followers].some(({ path, always }) => always && answerTo(path).late) ? 'slow' : 'live';
}

/** Returns a function that stops following. */
export function follow(follower: Follower): () => void {
  followers.add(follower);
  setTimeout(connect);
  return () => {
    followers.delete(follower);
    setTimeout(connect);
  };
}

/** One request carries all that the tab shows, so it is made anew when that changes. */
function connect(): void {
  const all = [...followers];
  for (const path of answers.keys()) if (!all.some((one) => one.path === path)) answers.delete(path);
  const paths = [...new Set(all.flatMap(({ path, always }) => (always || !document.hidden ? path : [])))].sort();
  const once = !mayStream();
  const asked = JSON.stringify([paths, once]);
  if (asked === current?.asked) return;
  current?.stop.abort();
  current = { asked, stop: new AbortController() };
  if (paths.length > 0) keepListening(paths, once, current.stop.signal);
}

async function keepListening(paths: string[], once: boolean, stopped: AbortSignal): Promise<void> {
  while (!stopped.aborted) {
    const whole = await listen(paths, once, stopped).then(
      () => once,
      () => false,
    );
    if (!whole && !stopped.aborted) setReached(false);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}

async function listen(paths: string[], once: boolean, stopped: AbortSignal): Promise<void> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  stopped.addEventListener('abort', end, { signal: ended.signal });
  let silence = setTimeout(end, SILENCE_MS);
  try {
    const reads = Object.fromEntries(paths.map((path) => [`/${path}`, answers.get(path)?.tag ?? '']));
    const response = await send('api/live', { body: { reads, once }, signal: ended.signal });
    const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ''; ; ) {
      setReached(true);
      clearTimeout(silence);
      silence = setTimeout(end, SILENCE_MS);
      const { done, value } = await reader.read();
      if (done) return;
      rest += value;
      // A large answer comes in many pieces, and is split only once it is whole.
      if (!value.includes('\n')) continue;
      const events = rest.split('\n\n');
      rest = events.pop()!;
      for (const event of events) hear(event);
    }
  } finally {
    clearTimeout(silence);
    end();
  }
}

function hear(event: string): void {
  const [, failed, data] = /^(event: error\n)?data: (.*)$/s.exec(event) ?? [];
  if (data === undefined) return;
  const said = JSON.parse(data);
  if (!failed) take(said);
  else if (said.code === 'UNAUTHENTICATED') refused(new ApiError(401, said.message));
}

function take({ path: absolute, tag, value, error, late = false }: Change): void {
  const path = absolute.slice(1);
  const keeps = late || (error !== undefined && error.status !== 404);
  answers.set(path, {
    tag,
    value: keeps ? answerTo(path).value : value,
    error: error && new ApiError(error.status, error.message),
    late,
  });
  for (const follower of followers) if (follower.path === path) follower.onChange();
}

function setReached(now: boolean): void {
  if (reached === now) return;
  reached = now;
  for (const { onChange } of followers) onChange();
}

function attend(): void {
  if (!document.hidden) claimStream(connect);
  connect();
}

claimStream(connect);
addEventListener('focus', attend);
document.addEventListener('visibilitychange', attend);

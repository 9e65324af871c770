// A token, not a cookie: the browser sends it nowhere by itself, so no other page can act with it.
const KEY = `callboard token ${location.pathname}`;

/** It is read once. What another tab stores later must not change whom this one acts as. */
let token = sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? undefined;

export const ownToken = (): string | undefined => token;

export function keepToken(accepted: string, lasting: boolean): void {
  token = accepted;
  sessionStorage.removeItem(KEY);
  (lasting ? localStorage : sessionStorage).setItem(KEY, accepted);
}

export function forgetToken(): void {
  for (const storage of [sessionStorage, localStorage]) if (storage.getItem(KEY) === token) storage.removeItem(KEY);
  token = undefined;
}

/** Signing out of the device in one tab also signs out the others that have that token. */
export function onSignOutElsewhere(listener: () => void): void {
  addEventListener('storage', ({ key, oldValue, newValue }) => {
    if (key === KEY && oldValue === token && newValue === null) listener();
  });
}

/** A link may carry a token after "#", which a browser never sends. It is taken out of the address at once. */
export function takeTokenFromLink(): string | undefined {
  const linked = /^#token=([!-~]+)$/.exec(location.hash)?.[1];
  if (linked !== undefined) history.replaceState(null, '', location.pathname);
  return linked;
}

/** Settles as the promise does, or rejects as soon as the signal aborts. */
export function orAbort<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(signal.reason);
    if (signal.aborted) onAbort();
    else signal.addEventListener('abort', onAbort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
  });
}

/**
 * An iterator that ends, without an error, when `signal` aborts or its reader leaves. A generator alone would let its
 * reader leave only with the next value, which may never come. `ended` aborts when the iteration is over for whatever reason.
 */
export function interruptible<Value>(
  signal: AbortSignal | undefined,
  open: (ended: AbortSignal) => AsyncIterator<Value>,
): AsyncIterableIterator<Value> {
  const ended = new AbortController();
  const done = { done: true, value: undefined } as const;
  const values = signal?.aborted ? undefined : open(ended.signal);
  function end(): typeof done {
    signal?.removeEventListener('abort', end);
    ended.abort();
    return done;
  }
  signal?.addEventListener('abort', end);
  return {
    async next() {
      try {
        const next = !values || ended.signal.aborted ? done : await values.next();
        return next.done ? end() : next;
      } catch (error) {
        if (ended.signal.aborted) return done;
        end();
        throw error;
      }
    },
    return: async () => end(),
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

export interface Weight {
  heapBytes: number;
  /** Of buffers, which lie outside the heap. */
  bufferBytes: number;
}

/** What this thread holds after a full collection. It needs `--expose-gc`. */
export function weighThread(): Weight {
  // Buffers that one collection frees are counted until the next.
  gc!();
  gc!();
  const { heapUsed, external } = process.memoryUsage();
  return { heapBytes: heapUsed, bufferBytes: external };
}

export function heldBytes(): number {
  const { heapBytes, bufferBytes } = weighThread();
  return heapBytes + bufferBytes;
}

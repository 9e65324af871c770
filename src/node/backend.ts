/** How a command is run. */
export interface RunOptions {
  /** For a read: it waits for nothing, and is answered from the last commit. */
  stale?: boolean | undefined;
}

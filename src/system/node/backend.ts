import type { AgentManifest, Manifest } from '../../agent/manifest.js';
import type { NodeView } from '../../cluster/node-view.js';
import type { Stats } from '../../shard/host/stats.js';
import type { InputWriter } from './input.js';
import type { Program } from './program.js';
import type { Sender } from './sender.js';

/** What the operations of a `System` are built on. A node gives it, and so does a client of a cluster. */
export interface Backend {
  readonly program: Program;
  readonly sender: Sender;
  readonly input: InputWriter;
  stats(): Stats | Promise<Stats>;
  /** Why the system cannot take events and commit them. Empty if it can. */
  problems(): string[] | Promise<string[]>;
  nodes(): NodeView[];
  manifest(): Promise<Manifest>;
  /** The part of the manifest that a node can give without loading anything, which a virtual clock would not wait for. */
  charts(): Promise<Pick<AgentManifest, 'name' | 'chart'>[]>;
  reloadPolicy(): Promise<void>;
  /** Takes no more events, and finishes what it has. */
  drain(): Promise<void>;
  /** Ends at once. Callers that wait for unfinished work get an error. */
  destroy(): Promise<void>;
}

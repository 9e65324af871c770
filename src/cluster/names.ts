import { internalPrefix, partitionedPrefix } from '../router/partition-of.js';
import type { LogAddress } from '../store/jetstream/log-reading.js';

/**
 * A node gives an emitted event to the cluster's agents in a bundle, and publishes it for other programs too. The input
 * stream may capture that copy, so the copy has this as its first header, and nodes skip it. The header's value names
 * the system and the subject, so that the event is not skipped if another program forwards it elsewhere.
 */
export const COPY_HEADER = 'Callboard-Copy';

/** The streams and subjects of one system. They are part of the stored format. */
export class Names {
  readonly #internal: string;

  constructor(readonly system: string) {
    this.#internal = internalPrefix(system);
  }

  stream(what: string): string {
    return `${this.system}_${what}`;
  }

  log(partition: number): LogAddress {
    return { stream: this.stream(`LOG_${partition}`), subject: `${this.#internal}log.${partition}` };
  }

  get meta(): LogAddress {
    return { stream: this.stream('META'), subject: `${this.#internal}meta` };
  }

  /** The meta stream after an upgrade from format 1. Its changed subject keeps release 0.1.0 from starting. */
  get upgradedMeta(): LogAddress {
    return { ...this.meta, subject: `${this.meta.subject}.upgraded` };
  }

  get mailPrefix(): string {
    return `${this.#internal}mail.`;
  }

  /** The subject of the bundles for one partition or, given a negative number, of those that all partitions read. */
  mail(partition: number): string {
    return `${this.mailPrefix}${partition < 0 ? 'all' : partition}`;
  }

  /** The subjects of the input stream that only one partition needs. */
  inputOf(partition: number): [events: string, mail: string] {
    return [`${partitionedPrefix(this.system)}${partition}.>`, this.mail(partition)];
  }

  /** Only in format 1. */
  deadLetters(block: string, firstByte: number): string {
    return `${this.#internal}dead.${block}.${firstByte}`;
  }

  get presence(): string {
    return `${this.#internal}presence`;
  }

  /** The subject on which a node or a client receives direct messages. */
  direct(node: string): string {
    return `${this.#internal}reply.${node}`;
  }

  turns(owner: string): string {
    return `${this.#internal}turn.${owner}`;
  }
}

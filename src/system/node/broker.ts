import type { CloudEvent } from '../../event/cloud-event.js';

export interface Published {
  subject: string;
  json: string;
  trace?: string | undefined;
  /** A cluster's agents get the event by another way, and must pass over this copy in their input stream. */
  copy?: boolean;
}

/** An event for a subscriber. */
export interface IncomingEvent {
  /** Returns the event, or throws why it is malformed. */
  decode(): CloudEvent;
  subject: string;
  /** That of the message's header. */
  trace: string | undefined;
  /** About its size, and at least 1. */
  bytes: number;
}

/** Is given an event that the server cannot take, and the reason. Resolves when it is kept. */
export type KeepUnsent = (reason: string, json: string) => Promise<void>;

/** The world beyond this process, if there is one: a NATS server. */
export interface Broker {
  readonly connected: boolean;
  /** The program's own events are backed up, so that producers should wait. */
  readonly congested?: boolean;
  /** Throws at once if the server would refuse an event of this size. */
  checkSize(json: string): void;
  /** Resolves when the server has the events. A producer's `own` are given up after a few seconds without a server. */
  publish(events: readonly Published[], own: boolean, keepUnsent?: KeepUnsent): Promise<void>;
  /** For what others publish. Returns a function that unsubscribes. */
  subscribe(pattern: string, onEvent: (incoming: IncomingEvent) => void): () => void;
  /** Resolves when what the server had for this node at the time of the call has been taken in. */
  catchUp(): Promise<void>;
  close(): Promise<void>;
}

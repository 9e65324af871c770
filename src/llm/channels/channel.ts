import type { Logger } from '../../base/log.js';
import type { Orchestrator } from '../orchestrator.js';
import type { ChannelDescriptor } from './descriptors.js';

/** `degraded` is up but cannot be reached just now. `failed` could not start, or has given up. */
export type ChannelState = 'starting' | 'running' | 'degraded' | 'stopped' | 'failed';

/** A channel as the registry lists it. */
export interface ChannelStatus {
  descriptor: ChannelDescriptor;
  state: ChannelState;
  /** Why it is `degraded` or has `failed`. */
  problem?: string;
  /** Those that list it in their `channels`. */
  agents: string[];
}

/** What the registry gives a channel. */
export interface ChannelHost {
  /** The system's name. */
  readonly system: string;
  readonly agents: readonly string[];
  /** It speaks for this channel alone. Throws `UNKNOWN_AGENT` for an agent that is not among `agents`. */
  orchestrator(agent: string): Orchestrator;
  /** Aborts when the channel is to stop. */
  readonly signal: AbortSignal;
  readonly logger: Logger;
  report(state: Exclude<ChannelState, 'starting'>, problem?: string): void;
  /** All the registry's channels. */
  list(): ChannelStatus[];
}

/**
 * Carries messages between people and orchestrators.
 *
 * @example
 * const sms: Channel = {
 *   descriptor: { name: 'sms' },
 *   start: (host) => modem.on('text', async ({ id, from, text }) => {
 *     const reply = await host.orchestrator('assistant').handle({ id, caller: from, text });
 *     if (reply.text) modem.send(from, reply.text);
 *   }),
 * };
 */
export interface Channel {
  readonly descriptor: ChannelDescriptor;
  /** Resolves when it takes messages. */
  start(host: ChannelHost): unknown;
  stop?(): unknown;
}

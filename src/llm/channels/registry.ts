import { setMaxListeners } from 'node:events';
import { CallboardError, messageOf, quote } from '../../base/errors.js';
import { type Logger, loggerFor, throttled } from '../../base/log.js';
import { type ChatSystem, createOrchestrator, type Orchestrator } from '../orchestrator.js';
import type { Channel, ChannelHost, ChannelStatus } from './channel.js';
import { checkDescriptor } from './descriptors.js';

/** The channels that {@link startChannels} has started. */
export interface ChannelRegistry {
  /** Each channel's descriptor and state, in the order in which they were added. */
  list(): ChannelStatus[];
  /** Starts one more. If that fails it rejects, and the channel is listed as `failed` until it is added again. */
  add(channel: Channel): Promise<void>;
  /** Stops one channel, or all. Messages that were accepted go on. */
  stop(name?: string): Promise<void>;
}

interface Entry {
  channel: Channel;
  status: ChannelStatus;
  stopping: AbortController;
}

/** A channel cannot name another's conversations, whatever it passes on from its callers. */
function confined(orchestrator: Orchestrator, channel: string): Orchestrator {
  const methods = Object.entries(orchestrator) as [string, (address: object, options?: object) => unknown][];
  const own = methods.map(([name, method]) => [
    name,
    (address?: object, options?: object) => method({ ...address, channel }, options),
  ]);
  return Object.fromEntries(own);
}

/**
 * Starts channels for a system's chat agents. If one cannot start, the others are stopped and it rejects.
 *
 * @example
 * const channels = await startChannels(system, [natsChannel({ nats: 'nats://127.0.0.1:4222' })]);
 * channels.list(); // [{ descriptor: { name: 'nats', ... }, state: 'running', agents: ['assistant'] }]
 */
export async function startChannels(
  system: ChatSystem,
  channels: readonly Channel[],
  options: { logger?: Logger | false | undefined } = {},
): Promise<ChannelRegistry> {
  const logger = throttled(loggerFor(options.logger), Date.now);
  const manifest = await system.manifest();
  const entries = new Map<string, Entry>();
  const list = (): ChannelStatus[] => Array.from(entries.values(), ({ status }) => structuredClone(status));

  function hostOf({ status, stopping }: Entry): ChannelHost {
    const {
      descriptor: { name },
      agents,
    } = status;
    const orchestrators = new Map(agents.map((agent) => [agent, confined(createOrchestrator(system, agent), name)]));
    setMaxListeners(0, stopping.signal);
    return {
      system: manifest.name,
      agents,
      signal: stopping.signal,
      logger,
      list,
      orchestrator(agent) {
        const found = orchestrators.get(agent);
        if (found) return found;
        const known = agents.length > 0 ? `It has ${agents.join(', ')}.` : `List it in a chat agent's \`channels\`.`;
        throw new CallboardError('UNKNOWN_AGENT', `the channel "${name}" has no agent ${quote(agent)}. ${known}`);
      },
      report(state, problem) {
        if (stopping.signal.aborted) return;
        Object.assign(status, { state, problem });
        if (problem === undefined) delete status.problem;
        else logger.warn({ channel: name, state, problem }, 'a channel has a problem');
      },
    };
  }

  async function add(channel: Channel): Promise<void> {
    checkDescriptor(channel?.descriptor);
    const { descriptor } = channel;
    if (!['stopped', 'failed', undefined].includes(entries.get(descriptor.name)?.status.state)) {
      throw new CallboardError('INVALID_OPTION', `there is already a channel "${descriptor.name}". Rename one.`);
    }
    const agents = manifest.agents.filter((agent) => agent.channels.some(({ name }) => name === descriptor.name));
    const status: ChannelStatus = { descriptor, state: 'starting', agents: agents.map(({ name }) => name) };
    const entry = { channel, status, stopping: new AbortController() };
    entries.set(descriptor.name, entry);
    const host = hostOf(entry);
    try {
      await channel.start(host);
      if (status.state === 'starting') host.report('running');
    } catch (error) {
      host.report('failed', messageOf(error));
      entry.stopping.abort();
      throw error;
    }
  }

  async function stop(name?: string): Promise<void> {
    if (name !== undefined && !entries.has(name))
      throw new CallboardError('NOT_FOUND', `there is no channel ${quote(name)}.`);
    for (const { channel, status, stopping } of [...entries.values()].reverse()) {
      if (stopping.signal.aborted || (name ?? status.descriptor.name) !== status.descriptor.name) continue;
      stopping.abort();
      try {
        await channel.stop?.();
        status.state = 'stopped';
        delete status.problem;
      } catch (error) {
        Object.assign(status, { state: 'failed', problem: messageOf(error) });
        logger.warn({ channel: status.descriptor.name, problem: status.problem }, 'a channel failed to stop');
      }
    }
  }

  try {
    for (const channel of channels) await add(channel);
  } catch (error) {
    await stop();
    throw error;
  }
  return { list, add, stop };
}

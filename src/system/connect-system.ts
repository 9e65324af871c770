import { RUNTIME_TOKEN } from '../agent/subjects.js';
import { checkSettings } from '../base/settings.js';
import type { AnyAgents, System } from './operations/system.js';
import { checkJetStreamOptions, OPTION_RULES, type SystemOptions } from './options.js';

/** What {@link connectSystem} takes. `name` must be the one that the system's nodes have. */
export interface ClientOptions extends Pick<SystemOptions, 'name' | 'jetstream' | 'identity' | 'logger'> {
  nats: NonNullable<SystemOptions['nats']>;
}

/**
 * Connects to a system that runs on JetStream, without running any agent. Its `stats` are the sum of the live nodes',
 * and its `stop` only disconnects.
 *
 * @example
 * const system = await connectSystem({ nats: 'nats://127.0.0.1:4222' });
 * console.log(await system.inspect('door', 'lobby'));
 * await system.stop();
 */
export async function connectSystem<Module = AnyAgents>(given: ClientOptions): Promise<System<Module>> {
  const { nats, name, jetstream, identity, logger } = OPTION_RULES;
  checkSettings('INVALID_OPTION', 'connectSystem', given, { nats, name, jetstream, identity, logger }, ['nats']);
  checkJetStreamOptions('connectSystem', given);
  const { openClient } = await import('./open-client.js');
  return (await openClient({ ...given, name: given.name ?? RUNTIME_TOKEN })) as unknown as System<Module>;
}

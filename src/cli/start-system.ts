import { importAgents, locateAgents } from '../agent/load-agents.js';
import { closeServices, servicesOf } from '../agent/services.js';
import { messageOf } from '../base/errors.js';
import { type LogLevel, standardLogger } from '../base/log.js';
import { createSystem } from '../system/create-system.js';
import type { System } from '../system/operations/system.js';
import { OPTION_RULES, type SystemOptions } from '../system/options.js';
import { guardsOf, policyOf } from './module-exports.js';
import { type IdentityFlags, identityOptionsOf } from './service/identity.js';
import { jetStreamOptionsOf, type NatsFlags, natsOptionsOf } from './service/nats-options.js';

/** What the command line can say about a system that it runs. */
export interface StartOptions extends Omit<SystemOptions, 'agents' | 'nats' | 'logger'>, NatsFlags, IdentityFlags {
  logLevel: LogLevel;
}

/** With no host program, the module's `services()`, `policy` and `guards` exports stand in for those options. */
export async function startSystem(agents: string, options: StartOptions): Promise<System> {
  const { logLevel } = options;
  // A flag that is named like an option of the system is that option.
  const named = Object.entries(options).filter(([name]) => Object.hasOwn(OPTION_RULES, name));
  const identity = options.identity ?? identityOptionsOf(options);
  const settings = {
    ...Object.fromEntries(named),
    agents,
    identity,
    nats: natsOptionsOf(options),
    jetstream: jetStreamOptionsOf(options),
    logger: logLevel,
  };
  const module = await importAgents(locateAgents(agents));
  const policy = options.policy ?? policyOf(module);
  const guards = guardsOf(module);
  const services = await servicesOf(module);
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= closeServices(services, (service, error) =>
      standardLogger(logLevel).warn({ service, reason: messageOf(error) }, 'a service failed to close'),
    );
    return closed;
  };
  try {
    const system = await createSystem({ ...settings, policy, guards, services });
    return { ...system, stop: (given) => system.stop(given).finally(close) };
  } catch (error) {
    await close();
    throw error;
  }
}

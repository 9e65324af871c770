import { CallboardError, messageOf } from '../base/errors.js';
import type { AgentsModule } from './load-agents.js';

/** What the module's `services()` export returns, for tools that have no host program to give them any. */
export async function servicesOf(module: AgentsModule): Promise<object> {
  try {
    return (typeof module.services === 'function' ? await module.services() : module.services) ?? {};
  } catch (cause) {
    throw new CallboardError('AGENTS_NOT_LOADED', `the agents module's services() failed: ${messageOf(cause)}`, {
      cause,
    });
  }
}

const CLOSING_METHODS = [Symbol.asyncDispose, Symbol.dispose, 'close'];

function closerOf(service: unknown): (() => unknown) | undefined {
  const methods = CLOSING_METHODS.map((name) => (service as Record<PropertyKey, unknown> | undefined)?.[name]);
  return methods.find((method) => typeof method === 'function')?.bind(service);
}

/** Closes the services as a whole if they can be, or else each one that can be, last first. */
export async function closeServices(services: object, onError: (name: string, error: unknown) => void): Promise<void> {
  const parts = closerOf(services) ? [['services', services] as const] : Object.entries(services).reverse();
  for (const [name, service] of parts) {
    try {
      await closerOf(service)?.();
    } catch (error) {
      onError(name, error);
    }
  }
}

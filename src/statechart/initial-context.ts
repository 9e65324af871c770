import { isDeepStrictEqual } from 'node:util';
import type { MachineLogic } from './logic.js';
import { type Site, unsupported } from './refusals.js';

/** `declared` is the `context` of the machine's config. */
export function contextFactory(site: Site, declared: unknown): MachineLogic['initialContext'] {
  if (typeof declared === 'function') return (input, self, spawn) => ({ ...declared({ spawn, input, self }) });
  const original = declared || {};
  if (!copiesFaithfully(original)) {
    throw unsupported(
      { ...site, where: 'the `context` object' },
      'holds a function, a class instance or something else that cannot be copied for each actor',
      'Keep only data in the context, and hand clients to tools as `services`',
    );
  }
  // `structuredClone` costs microseconds, which a flat object does not need.
  const flat = Object.getPrototypeOf(original) === Object.prototype && !Object.values(original).some(isObject);
  return flat ? () => ({ ...original }) : () => structuredClone(original);
}

function isObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null;
}

function copiesFaithfully(value: unknown): boolean {
  try {
    return isDeepStrictEqual(structuredClone(value), value);
  } catch {
    return false;
  }
}

import { createRequire } from 'node:module';

const loaded = new Map<string, unknown>();

/** Loads a dependency on first use, since each costs tens of milliseconds. Bundlers cannot follow this call. */
export function loadDependency<Exports>(name: string): Exports {
  if (!loaded.has(name)) loaded.set(name, createRequire(import.meta.url)(name));
  return loaded.get(name) as Exports;
}

/** Like `loadDependency`, for a package that must be loaded as an ES module. */
export function importDependency<Exports>(name: string): Promise<Exports> {
  return import(name);
}

export const ownVersion = (): string => loadDependency<{ version: string }>('../../package.json').version;

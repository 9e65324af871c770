import { createRequire } from 'node:module';

/** Loads a dependency on first use, since each costs tens of milliseconds. Bundlers cannot follow this call. */
export function loadDependency<Exports>(name: string): Exports {
  return createRequire(import.meta.url)(name) as Exports;
}

/** Like `loadDependency`, for a package that must be loaded as an ES module. */
export function importDependency<Exports>(name: string): Promise<Exports> {
  return import(name);
}

export const ownVersion = (): string => loadDependency<{ version: string }>('../../package.json').version;

import { createRequire } from 'node:module';

/** Loads a dependency when it is first needed. Each costs tens of milliseconds, and bundlers cannot follow this call. */
export function loadDependency<Exports>(name: string): Exports {
  return createRequire(import.meta.url)(name) as Exports;
}

/** The same, for a package that must be loaded as an ES module. */
export function importDependency<Exports>(name: string): Promise<Exports> {
  return import(name);
}

export const ownVersion = (): string => loadDependency<{ version: string }>('../../package.json').version;

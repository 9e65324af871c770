/** Resolves a path from the package's root, which is two folders above this module both in src and in dist. */
export function inPackage(path: string): URL {
  return new URL(`../../${path}`, import.meta.url);
}

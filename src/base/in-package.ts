/** A file of this package. This module lies two folders below the package's root, in the source and after bundling alike. */
export function inPackage(path: string): URL {
  return new URL(`../../${path}`, import.meta.url);
}

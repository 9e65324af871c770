import { existsSync } from 'node:fs';
import { rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { foldersOf, hasApt, unpackPackages } from './debian.js';

/** The unpacked browser finds its libraries and a font beside itself. */
const launcherOf = (program: string): string => `#!/bin/sh
root=$(dirname "$0")
for folder in "$root"/lib/*-linux-gnu* "$root"/usr/lib/*-linux-gnu* "$root"/usr/lib/*-linux-gnu*/pulseaudio; do
  export LD_LIBRARY_PATH="$folder\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export FONTCONFIG_FILE="$root/fonts.conf"
exec "$root/${program}" "$@"
`;
const FONTS = `<fontconfig>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
  <match><edit name="family" mode="append" binding="weak"><string>Liberation Sans</string></edit></match>
</fontconfig>
`;

/** Unpacks Debian's packages into the folder of `launcher`, a script that then runs their `program`. */
export async function unpackBrowser(launcher: string, packages: string[], program: string): Promise<string> {
  if (!hasApt(foldersOf())) throw new Error('there is no apt');
  const folder = dirname(launcher);
  const options = { toolsDir: dirname(folder), dependencies: true };
  await unpackPackages([...packages, 'fonts-liberation'], options, async (root) => {
    if (!existsSync(join(root, program))) throw new Error("this apt's package holds no browser");
    await writeFile(join(root, 'fonts.conf'), FONTS);
    await writeFile(join(root, basename(launcher)), launcherOf(program), { mode: 0o755 });
    await rename(root, folder);
  });
  return launcher;
}

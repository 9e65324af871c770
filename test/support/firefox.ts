import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Browser } from 'playwright-core';
import { findProgram, foldersOf, type ProgramPlaces, TOOLS_DIR } from './debian.js';
import { unpackBrowser } from './debian-browser.js';

const NAMES = ['firefox-esr', 'firefox'];
const USUAL_PATHS = [
  '/Applications/Firefox.app/Contents/MacOS/firefox',
  'C:\\Program Files\\Mozilla Firefox\\firefox.exe',
];

/** Playwright turns off updates and most reports. These stop the rest, and with no names to look up none can be missed. */
const OFFLINE = {
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.trr.mode': 5,
  'network.captive-portal-service.enabled': false,
  'services.settings.server': 'data:,#remote-settings-dummy/v1',
  'toolkit.telemetry.enabled': false,
  'toolkit.telemetry.unified': false,
  'toolkit.telemetry.server': '',
  'app.normandy.enabled': false,
  'browser.region.network.url': '',
  'browser.topsites.contile.enabled': false,
  'dom.push.connection.enabled': false,
  'extensions.blocklist.enabled': false,
  'extensions.systemAddon.update.enabled': false,
};

/** The Firefox that is installed, else Debian's, unpacked into `.tools/`. */
export async function firefoxPath({ path, toolsDir = TOOLS_DIR }: ProgramPlaces = {}): Promise<string> {
  const launcher = join(toolsDir, 'firefox/launch');
  const onPath = NAMES.map((name) => findProgram(name, foldersOf(path)));
  const present = [process.env.FIREFOX, ...onPath, ...USUAL_PATHS, launcher].find((one) => one && existsSync(one));
  if (present) return present;
  return unpackBrowser(launcher, ['firefox-esr'], 'usr/lib/firefox-esr/firefox-esr').catch((cause) => {
    throw new Error('Firefox was not found, and apt could not fetch it. Install it, or set FIREFOX to its path.', {
      cause,
    });
  });
}

/**
 * A stock Firefox, which Playwright drives by WebDriver BiDi. From 1.65 on, Playwright opens no page without
 * `emulation.setMediaFeaturesOverride`, which Firefox ESR 153 lacks. So package.json holds it to 1.64.
 */
export async function launchFirefox(): Promise<Browser> {
  const { firefox } = await import('playwright-core');
  const executablePath = await firefoxPath();
  return firefox.launch({
    channel: 'moz-firefox',
    executablePath,
    // An unpacked Firefox has its fonts beside itself, where its sandbox would not let a page read them.
    firefoxUserPrefs: {
      ...OFFLINE,
      'security.sandbox.content.read_path_whitelist': `${realpathSync(dirname(executablePath))}/`,
    },
    // With this, Firefox takes the settings server above, and ends itself sooner than connect to another machine.
    env: { ...process.env, MOZ_DISABLE_NONLOCAL_CONNECTIONS: '1' },
  });
}

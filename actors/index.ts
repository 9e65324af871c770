import type { BuildingServices } from '../machines/tools/services.js';
import { shadowServices } from './shadow.js';

export { access } from './access.js';
export { automation } from './automation.js';
export { deadAlarms } from './dead-alarms.js';
export { energy } from './energy.js';
export { equipment } from './equipment.js';
export { security } from './security.js';
export { sensors } from './sensors.js';
export { site } from './site.js';
export { startup } from './startup.js';

/** What the commands use unless `--policy` names another. */
export const policy = new URL('../policies/policy.wasm', import.meta.url);

/** What `callboard run` gives the tools: the adapters that `BUILDING_ADAPTERS` sets up, or else only a log. */
export async function services(): Promise<BuildingServices> {
  const file = process.env.BUILDING_ADAPTERS;
  return file ? (await import('./adapters/services.js')).adapterServices(file) : shadowServices();
}

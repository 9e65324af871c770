import * as imported from 'xstate';
import { CallboardError } from '../base/errors.js';
import { checksumOf, installationOf } from './xstate-installation.js';
import { changeInExports, changeInMachines } from './xstate-self-check.js';

const MAJOR = 5;
const LOWEST_MINOR = 33;
/** The peer range in package.json. */
export const XSTATE_RANGE = `^${MAJOR}.${LOWEST_MINOR}.0`;

/** Of the release that the tests run on, which the self-check passes. Knowing it spares each start about 4 ms. */
export const TESTED_CHECKSUM = '0b6836b40e868fe4d5e46270ef6a09acf363022f';

/** The classes of machines that have passed. Each stands for a copy of XState. */
const passed = new WeakSet<object>();

/**
 * Throws `UNSUPPORTED_MACHINE` if the XState that callboard imports, or the one that built the machine, is outside the
 * range or has internals that are not as the steppers need them. Each copy is checked once.
 */
export function checkXState(machine: object, agent: string): void {
  checkCopy(imported.StateMachine, 'callboard imports', imported);
  checkCopy(machine.constructor, `agent "${agent}": its machine was built with`);
}

function checkCopy(machineClass: object, whose: string, knownExports?: object): void {
  if (passed.has(machineClass)) return;
  const installation = installationOf(machineClass);
  const { version, folder, exports = knownExports } = installation ?? {};
  const copy = `${whose} ${version ? `XState ${version} (${folder})` : 'an XState of unknown version'}`;
  if (version !== undefined && !isInRange(version)) {
    const advice = `Run \`npm install xstate@${MAJOR}\`, and see with \`npm ls xstate\` that no other version is left.`;
    throw new CallboardError('UNSUPPORTED_MACHINE', `${copy}, but callboard needs ${XSTATE_RANGE}. ${advice}`);
  }
  const tested = installation && checksumOf(installation) === TESTED_CHECKSUM;
  const change = tested ? undefined : (changeInMachines(machineClass) ?? (exports && changeInExports(exports)));
  if (change !== undefined) {
    const problem = `${copy}, in which ${change} is not as in the releases of ${XSTATE_RANGE} that callboard was tested with`;
    const advice = `Run \`npm install xstate@~${MAJOR}.${LOWEST_MINOR}.0\`, or upgrade callboard.`;
    throw new CallboardError('UNSUPPORTED_MACHINE', `${problem}. ${advice}`);
  }
  passed.add(machineClass);
}

function isInRange(version: string): boolean {
  const [major, minor = 0] = version.split('.').map(Number);
  return major === MAJOR && minor >= LOWEST_MINOR;
}

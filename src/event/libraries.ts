import type { Packr } from 'msgpackr';
import type * as Protobuf from 'protobufjs/minimal.js';
import { loadDependency } from '../base/lazy.js';

// Each import costs tens of milliseconds in every shard, and most systems only ever see JSON.
let loadedPackr: Packr | undefined;

export function packr(): Packr {
  loadedPackr ??= new (loadDependency<{ Packr: typeof Packr }>('msgpackr').Packr)({ useRecords: false });
  return loadedPackr;
}

export const protobuf = (): typeof Protobuf => loadDependency('protobufjs/minimal.js');

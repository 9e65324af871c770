import { messageOf, quote } from '../../base/errors.js';
import { loadDependency } from '../../base/lazy.js';
import { isRecord } from '../../base/settings.js';
import { invalidPolicy, needsBuild } from './policy.js';

/** Compiled Rego, with the text of its data document if one came with it. */
export interface Compiled {
  wasm: Uint8Array;
  data?: string;
  revision?: string;
}

/** From the JSON of an input to the policy's answer. */
export type Evaluate = (inputJson: string) => unknown;

/** The little of opa-wasm that is used here; its own declarations need the DOM's. */
interface Instance {
  entrypoints: Record<string, number>;
  mem: { buffer: ArrayBuffer };
  wasmInstance: { exports: { builtins(): number; opa_json_dump(address: number): number } };
  setData(json: ArrayBuffer): void;
  evaluate(json: ArrayBuffer, entryPoint: string): { result: unknown }[];
}

interface OpaWasm {
  loadPolicySync(module: object, pages: { initial: number; maximum: number }): Instance;
}

declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Module: {
    customSections(module: object, name: string): ArrayBuffer[];
    exports(module: object): { name: string }[];
  };
};

/** A custom section with a data document, for a module that travels alone. */
export const DATA_SECTION = 'callboard.data';
const ENTRY_POINTS = ['callboard/decision', 'callboard'];
/** What opa-wasm supplies. Any other built-in that a module imports would fail only once a call reached it. */
const HOST_BUILT_INS = ['sprintf', 'regex.split', 'json.is_valid', 'yaml.is_valid', 'yaml.marshal', 'yaml.unmarshal'];
/** Pages of 64 KiB. The first 16 MiB must hold the module's constants; an untouched page costs nothing. */
const PAGES = { initial: 256, maximum: 16_384 };

export async function instantiate({ wasm, data }: Compiled, name: string): Promise<Evaluate> {
  const opa = loadDependency<OpaWasm>('@open-policy-agent/opa-wasm');
  let module: object;
  let first: Instance;
  try {
    module = await WebAssembly.compile(wasm);
    if (!WebAssembly.Module.exports(module).some((exported) => exported.name === 'opa_eval')) {
      throw new Error('it does not export opa_eval');
    }
    first = opa.loadPolicySync(module, { ...PAGES });
  } catch (thrown) {
    throw needsBuild(`${name} is damaged, or is not compiled Rego (${messageOf(thrown)})`);
  }
  const entryPoint = entryPointOf(first, name);
  checkBuiltIns(first, name);

  const document = data === undefined ? WebAssembly.Module.customSections(module, DATA_SECTION)[0] : bytesOf(data);
  function withData(instance: Instance): Instance {
    instance.setData(document ?? bytesOf('{}'));
    return instance;
  }
  let idle: Instance | undefined;
  try {
    idle = withData(first);
  } catch (thrown) {
    throw invalidPolicy(`the data of ${name} cannot be loaded: ${messageOf(thrown)}`);
  }

  return (inputJson) => {
    const instance = idle ?? withData(opa.loadPolicySync(module, { ...PAGES }));
    // A throw skips the code that unwinds the module's own stack, so an instance that threw is not used again.
    idle = undefined;
    const result = instance.evaluate(bytesOf(inputJson), entryPoint)[0]?.result;
    idle = instance;
    return entryPoint === 'callboard' && isRecord(result) ? result.decision : result;
  };
}

function entryPointOf({ entrypoints }: Instance, name: string): string {
  const found = ENTRY_POINTS.find((entryPoint) => entryPoint in entrypoints);
  if (found) return found;
  throw needsBuild(
    `${name} has no entry point callboard/decision, only ${Object.keys(entrypoints).map(quote).join(', ')}. ` +
      'Write a rule `decision` in `package callboard`',
  );
}

function checkBuiltIns({ wasmInstance: { exports }, mem }: Instance, name: string): void {
  const start = exports.opa_json_dump(exports.builtins());
  const memory = Buffer.from(mem.buffer);
  const imported = Object.keys(JSON.parse(memory.toString('utf8', start, memory.indexOf(0, start))));
  const missing = imported.filter((builtIn) => !HOST_BUILT_INS.includes(builtIn)).sort();
  if (missing.length === 0) return;
  const forTime = missing.some((builtIn) => builtIn.startsWith('time.'))
    ? ' For the time, read input.timeMs and input.localTime.'
    : '';
  throw invalidPolicy(
    `${name} uses built-ins that WebAssembly policies lack: ${missing.join(', ')}.${forTime} ` +
      'Do without them, or run the policy on an OPA server and give its URL',
  );
}

const encoder = new TextEncoder();

function bytesOf(text: string): ArrayBuffer {
  return encoder.encode(text).buffer as ArrayBuffer;
}

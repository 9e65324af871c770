import { messageOf, quote } from '../../base/errors.js';
import { isRecord } from '../../base/settings.js';
import { factsJson } from './input-json.js';
import { invalidPolicy, needsBuild } from './policy.js';
import type { Facts, History } from './policy-input.js';
import { HOST_BUILT_INS, isTrap, WasmInstance } from './wasm-instance.js';

/** Compiled Rego, with the text of its data document if one came with it. */
export interface Compiled {
  wasm: Uint8Array;
  data?: string;
  revision?: string;
}

/** Gives the policy's answer for one call, or throws why there is none. */
export type Evaluate = (facts: Facts, history: History) => unknown;

declare const WebAssembly: {
  compile(bytes: Uint8Array): Promise<object>;
  Module: { customSections(module: object, name: string): ArrayBuffer[] };
};

/** A custom section with a data document, for a module that travels alone. */
export const DATA_SECTION = 'callboard.data';
const ENTRY_POINTS = ['callboard/decision', 'callboard'];

export async function instantiate({ wasm, data }: Compiled, name: string): Promise<Evaluate> {
  let module: object;
  let instance: WasmInstance;
  let entryPoints: Record<string, number>;
  let builtIns: string[];
  try {
    module = await WebAssembly.compile(wasm);
    instance = new WasmInstance(module);
    entryPoints = instance.entryPoints();
    builtIns = instance.builtIns();
  } catch (thrown) {
    throw needsBuild(`${name} is damaged, or is not compiled Rego (${messageOf(thrown)})`);
  }
  const entryPoint = entryPointOf(entryPoints, name);
  const id = entryPoints[entryPoint]!;
  checkBuiltIns(builtIns, name);

  const document = data ?? embeddedData(module);
  try {
    instance.loadData(document);
  } catch (thrown) {
    throw invalidPolicy(`the data of ${name} cannot be loaded: ${messageOf(thrown)}`);
  }

  let sound = true;
  function run(inputJson: string, trapRecentCalls: boolean): unknown {
    if (!sound) instance = instance.replacement().loadData(document);
    sound = false;
    const result = instance.evaluate(id, inputJson, trapRecentCalls);
    sound = true;
    return entryPoint === 'callboard' && isRecord(result) ? result.decision : result;
  }

  // A trap costs a new instance, so a list that is at hand is passed at once for a tool whose rules have read one.
  const toolsThatRead = new Set<string>();
  return (facts, history) => {
    if (!history.atHand || !toolsThatRead.has(facts.tool)) {
      try {
        return run(factsJson(facts), true);
      } catch (thrown) {
        // A trap of another cause, such as a full memory, happens again with the list, and denies then.
        if (!isTrap(thrown)) throw thrown;
        toolsThatRead.add(facts.tool);
      }
    }
    return run(factsJson(facts, history.read()), false);
  };
}

function embeddedData(module: object): string {
  const [section] = WebAssembly.Module.customSections(module, DATA_SECTION);
  return section ? Buffer.from(section).toString() : '{}';
}

function entryPointOf(entryPoints: Record<string, number>, name: string): string {
  const found = ENTRY_POINTS.find((entryPoint) => entryPoint in entryPoints);
  if (found) return found;
  throw needsBuild(
    `${name} has no entry point callboard/decision, only ${Object.keys(entryPoints).map(quote).join(', ')}. ` +
      'Write a rule `decision` in `package callboard`',
  );
}

/** A built-in that the host lacks would otherwise fail only once a call reached it. */
function checkBuiltIns(imported: string[], name: string): void {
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

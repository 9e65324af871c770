import { isUtf8 } from 'node:buffer';
import { sprintf } from './sprintf/sprintf.js';

/** The part of OPA's WebAssembly ABI that is used here. Each number but a length or an id is an address. */
interface Exports {
  builtins(): number;
  entrypoints(): number;
  eval(context: number): number;
  opa_eval_ctx_new(): number;
  opa_eval_ctx_set_input(context: number, value: number): void;
  opa_eval_ctx_set_data(context: number, value: number): void;
  opa_eval_ctx_set_entrypoint(context: number, id: number): void;
  opa_eval_ctx_get_result(context: number): number;
  opa_heap_ptr_get(): number;
  opa_heap_ptr_set(address: number): void;
  opa_malloc(length: number): number;
  opa_json_parse(text: number, length: number): number;
  opa_json_dump(value: number): number;
  opa_value_dump(value: number): number;
  opa_value_add_path(object: number, path: number, value: number): number;
  opa_wasm_abi_version?: { value: number };
  opa_wasm_abi_minor_version?: { value: number };
}

interface Memory {
  buffer: ArrayBuffer;
}

/** Node's typings leave WebAssembly to the DOM's. */
declare const WebAssembly: {
  Instance: new (module: object, imports: object) => { exports: Exports };
  Memory: new (pages: { initial: number; maximum: number }) => Memory;
  RuntimeError: ErrorConstructor;
};

/** Pages of 64 KiB. The first 16 MiB must hold the module's constants; an untouched page costs nothing. */
const PAGES = { initial: 256, maximum: 16_384 };
const PAGE_BYTES = 65_536;
/** An address past the largest memory, by more than any offset that the module adds to it. */
const OUT_OF_BOUNDS = 0x7000_0000;
/** What a built-in returns when its result is undefined. */
const UNDEFINED = 0;
const SHORT_TEXT_LENGTH = 4096;

/** The built-ins that the host supplies. */
export const HOST_BUILT_INS = ['sprintf'];

/** Whether an evaluation ended in a trap, as one does that reads a `recentCalls` which was left out. */
export const isTrap = (thrown: unknown): boolean => thrown instanceof WebAssembly.RuntimeError;

/**
 * One instance of compiled Rego, with its own memory. A throw skips the code that unwinds the module's own stack, so an
 * instance that threw must give way to its `replacement`.
 */
export class WasmInstance {
  readonly #module: object;
  readonly #memory: Memory;
  readonly #opa: Exports;
  #view = Buffer.alloc(0);
  #data = 0;
  #recentCallsPath = 0;
  /** What lies below this address lasts from one evaluation to the next. */
  #heapStart = 0;

  constructor(module: object, memory = new WebAssembly.Memory(PAGES)) {
    this.#module = module;
    this.#memory = memory;
    const absent = (): never => {
      throw new Error('it called a built-in that WebAssembly policies lack');
    };
    const env = {
      memory,
      opa_abort: (message: number): never => {
        throw new Error(this.#bytesAt(message).toString());
      },
      opa_println() {},
      opa_builtin0: absent,
      opa_builtin1: absent,
      // A module that imports any other built-in is refused when it loads, so the id can only be sprintf's.
      opa_builtin2: (_id: number, _context: number, format: number, operands: number): number => {
        const text = sprintf(this.#regoTextOf(format), this.#regoTextOf(operands));
        return text === undefined ? UNDEFINED : this.#parse(JSON.stringify(text));
      },
      opa_builtin3: absent,
      opa_builtin4: absent,
    };
    this.#opa = new WebAssembly.Instance(module, { env }).exports;
    const [major, minor = 0] = [this.#opa.opa_wasm_abi_version?.value, this.#opa.opa_wasm_abi_minor_version?.value];
    if (major !== 1 || minor < 2) throw new Error("it does not have OPA's ABI in version 1.2 or a later 1.x");
  }

  /**
   * A new instance, still without data. It takes over this one's memory, unless that has grown, because a new memory
   * costs most of a millisecond. The module expects zeros where its variables lie, but not in its heap.
   */
  replacement(): WasmInstance {
    const bytes = this.#bytes();
    if (bytes.length > PAGES.initial * PAGE_BYTES) return new WasmInstance(this.#module);
    bytes.fill(0, 0, this.#heapStart);
    return new WasmInstance(this.#module, this.#memory);
  }

  /** The ids of the module's entry points, by name. */
  entryPoints(): Record<string, number> {
    return this.#valueOf(this.#opa.entrypoints()) as Record<string, number>;
  }

  /** The names of the built-ins that the module expects from its host. */
  builtIns(): string[] {
    return Object.keys(this.#valueOf(this.#opa.builtins()) as object);
  }

  /** Call this once, before the first evaluation. */
  loadData(json: string): this {
    this.#data = this.#parse(json);
    this.#recentCallsPath = this.#parse('["recentCalls"]');
    this.#heapStart = this.#opa.opa_heap_ptr_get();
    return this;
  }

  /**
   * With `trapRecentCalls`, `input.recentCalls` is a value at an address outside the memory. The module keeps even a
   * value's type behind its address, so it can pass this one around, but traps on learning anything about it, by
   * whatever route. An evaluation that ends without a trap would therefore have ended the same way with any list.
   */
  evaluate(entryPoint: number, inputJson: string, trapRecentCalls: boolean): unknown {
    const opa = this.#opa;
    opa.opa_heap_ptr_set(this.#heapStart);
    const input = this.#parse(inputJson);
    if (trapRecentCalls && opa.opa_value_add_path(input, this.#recentCallsPath, OUT_OF_BOUNDS) !== 0) {
      throw new Error('the module did not take recentCalls into its input');
    }
    const context = opa.opa_eval_ctx_new();
    opa.opa_eval_ctx_set_input(context, input);
    opa.opa_eval_ctx_set_data(context, this.#data);
    opa.opa_eval_ctx_set_entrypoint(context, entryPoint);
    if (opa.eval(context) !== 0) throw new Error('the module reported a failed evaluation');
    return (this.#valueOf(opa.opa_eval_ctx_get_result(context)) as { result: unknown }[])[0]?.result;
  }

  #parse(json: string): number {
    // To reserve the most that a short text can take is faster than to measure it.
    const room = json.length <= SHORT_TEXT_LENGTH ? json.length * 3 : Buffer.byteLength(json);
    const text = this.#opa.opa_malloc(room);
    const value = this.#opa.opa_json_parse(text, this.#bytes().write(json, text, room));
    if (value === 0) throw new Error('the module could not parse the JSON that it was given');
    return value;
  }

  #valueOf(value: number): unknown {
    const start = this.#opa.opa_json_dump(value);
    const bytes = this.#bytes();
    return JSON.parse(bytes.toString('utf8', start, bytes.indexOf(0, start)));
  }

  /** Unlike JSON, this text tells a set from an array, and keeps keys that are not strings. */
  #regoTextOf(value: number): string {
    const bytes = this.#bytesAt(this.#opa.opa_value_dump(value));
    if (!isUtf8(bytes)) throw new Error('sprintf was given a string that is not UTF-8');
    return bytes.toString();
  }

  #bytesAt(start: number): Buffer {
    const bytes = this.#bytes();
    return bytes.subarray(start, bytes.indexOf(0, start));
  }

  /** A view loses its bytes when the memory grows. */
  #bytes(): Buffer {
    if (this.#view.length === 0) this.#view = Buffer.from(this.#memory.buffer);
    return this.#view;
  }
}

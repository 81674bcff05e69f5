// Crosses into the WASM by wasm-bindgen's conventions, in a quarter of the bytes that its own glue takes.
// The exports keep their generated types, so one that changes no longer compiles.

import type { InitOutput } from "../../generated/engine.js";

export type Exports = InitOutput;
/** An address and a length. The WASM frees it. */
type Span = [number, number];

/** Safari's decoder fails once it has been given 2 GB in all. */
const DECODER_LIFE_BYTES = 2e9;

const encoder = new TextEncoder();
let decoder = new TextDecoder();
let decodedBytes = 0;

/** Undefined until it is loaded. */
export let wasm: Exports;

/** Made afresh each time, since the memory may have grown. */
const view = (at: number, length: number): Uint8Array => new Uint8Array(wasm.memory.buffer, at >>> 0, length);

export function bytes(given: Uint8Array): Span {
  const at = wasm.__wbindgen_malloc(given.length, 1);
  view(at, given.length).set(given);
  return [at, given.length];
}

/** The address 0 stands for none. */
export function text(given: string | null | undefined): Span {
  if (given == null) return [0, 0];
  // Nearly all text is ASCII, which fits in its own length and needs no buffer.
  const { length } = `${given}`;
  const at = wasm.__wbindgen_malloc(length, 1);
  if (!length || encoder.encodeInto(`${given}`, view(at, length)).read === length) return [at, length];
  wasm.__wbindgen_free(at, length, 1);
  return bytes(encoder.encode(given));
}

function read(at: number, length: number): string {
  decodedBytes += length;
  if (decodedBytes > DECODER_LIFE_BYTES) [decoder, decodedBytes] = [new TextDecoder(), length];
  return decoder.decode(view(at, length));
}

/** Takes an object that the WASM has put in its table. */
export function taken<T>(index: number): T {
  const value = wasm.__wbindgen_externrefs.get(index);
  wasm.__externref_table_dealloc(index);
  return value;
}

/** Gives a `Result`'s value, or throws its error. */
export function unwrap([value, error, failed]: [number, number, number]): number {
  if (failed) throw taken(error);
  return value;
}

/** Runs each function once the object that it is registered for has been collected, in a host that can. */
export const finalizers: { register(owner: object, free: () => void): void } = globalThis.FinalizationRegistry
  ? new FinalizationRegistry<() => void>((free) => free())
  : { register() {} };

/** What `bindings/wasm/src/host.rs` imports, and what wasm-bindgen adds. */
const HOST: Record<string, unknown> = {
  steadyMs: (clock: { steadyMs(): number }) => clock.steadyMs(),
  unixMs: () => Date.now(),
  parse: (at: number, length: number) => JSON.parse(read(at, length)),
  get(answerAt: number, headers: Headers, at: number, length: number) {
    const value = text(headers.get(read(at, length)));
    new Uint32Array(wasm.memory.buffer, answerAt >>> 0, 2).set(value);
  },
  wake: (sleepers: { wake(id: number): void }, id: number) => sleepers.wake(id),
  push: (events: unknown[], event: unknown) => events.push(event),
  throw(at: number, length: number) {
    throw new Error(read(at, length));
  },
  externref() {
    for (const [index, value] of [undefined, null, true, false].entries()) {
      wasm.__wbindgen_externrefs.set(1024 + index, value);
    }
  },
};

export async function instantiate(module: WebAssembly.Module): Promise<void> {
  // An import is named like `__wbg_get_8638d9b3326e908f`, or `__wbindgen_init_externref_table`.
  const imports = new Proxy({}, { get: (_, name: string) => HOST[name.split("_").at(-2) as string] });
  wasm = (await WebAssembly.instantiate(module, { "./engine_bg.js": imports })).exports as unknown as Exports;
  wasm.__wbindgen_start();
}

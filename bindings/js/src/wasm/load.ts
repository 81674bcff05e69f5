// Loads the WASM, once for every client.

import type { Platform } from "../platform.js";
import type { Options } from "../types.js";
import { instantiate, taken, wasm } from "./abi.js";

/** The engine's own bounds. Until it is loaded nothing is read, so there are none. */
export let bounds = {
  peekBytes: 0,
  keptBytes: 0,
  maxBodyBytes: Number.POSITIVE_INFINITY,
  maxRecordBytes: 0,
  maxItemBytes: 0,
};

let loading: Promise<void> | undefined;

/** After a failure, the next client tries again. */
export function load(platform: Platform, source: Options["wasm"]): Promise<void> {
  loading ??= (async () => {
    await instantiate(await compile(platform, source));
    bounds = taken(wasm.limits());
  })().catch((error: unknown) => {
    loading = undefined;
    throw error;
  });
  return loading;
}

export async function compile(platform: Platform, source: Options["wasm"]): Promise<WebAssembly.Module> {
  const isPlace = source === undefined || typeof source === "string" || source instanceof URL;
  const given = await (isPlace ? platform.readWasm(source) : source);
  if (given instanceof WebAssembly.Module) return given;
  if (!("ok" in Object(given))) return WebAssembly.compile(given as BufferSource);
  const response = given as Response;
  if (!response.ok) throw new Error(`the WASM was answered with status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

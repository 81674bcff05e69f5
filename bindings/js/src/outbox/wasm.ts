// Loads the outbox's part of the engine, which pages with no outbox never fetch.

import type { Link } from "../link.js";
import type { Exports } from "../wasm/abi.js";
import { unavailable } from "./refusals.js";
import type { OutboxOptions } from "./types.js";

export type Source = NonNullable<OutboxOptions["wasm"]>;

/** By engine, since an app may hold two copies of the package. */
const loads = new WeakMap<Exports, Promise<Exports>>();

/** One instance serves every outbox. After a failure, the next outbox tries again. */
export function load(link: Link, source: Source): Promise<Exports> {
  const loading =
    loads.get(link.wasm) ??
    add(link, source).catch((cause: unknown) => {
      loads.delete(link.wasm);
      throw unavailable(`teto-outbox.wasm is not loaded: ${link.messageOf(cause)}`, { cause });
    });
  loads.set(link.wasm, loading);
  return loading;
}

async function add({ client, compile, wasm }: Link, source: Source): Promise<Exports> {
  const module = await compile(client.platform, source);
  // The main module tells its build by an export's name, and this one imports from a module of that name.
  const build = `${Object.keys(wasm).find((name) => name.startsWith("build-"))}`;
  const instance = await WebAssembly.instantiate(module, { [build]: wasm as never }).catch((cause: unknown) => {
    throw new Error("it must be from the same build as teto.wasm", { cause });
  });
  return instance.exports as unknown as Exports;
}

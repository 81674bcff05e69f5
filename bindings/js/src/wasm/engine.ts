// One client's engine. `bindings/wasm/src/engine.rs` says what each method does.

import { clock } from "../clock.js";
import type { Explanation, Status, TetoEvent } from "../types.js";
import { bytes, finalizers, taken, text, unwrap, wasm } from "./abi.js";
import { Call } from "./call.js";

export interface Fetch {
  url: string;
  etag: string | null;
  timeoutMs: number;
  maxBytes: number;
}

export class Engine {
  readonly at: number;

  constructor(settings: string, pageOrigin: string | undefined, seed: Uint8Array) {
    const at = unwrap(wasm.engine_new(...text(settings), ...text(pageOrigin), ...bytes(seed), clock));
    this.at = at;
    finalizers.register(this, () => wasm.__wbg_engine_free(at, 1));
  }

  begin(id: number, method: string, url: string, headers: Headers, isReplayable: boolean, options: string): Call {
    const begun = wasm.engine_begin(
      this.at,
      id,
      ...text(method),
      ...text(url),
      headers,
      +isReplayable,
      ...text(options),
    );
    return new Call(unwrap(begun));
  }

  status(): Status {
    return taken(wasm.engine_status(this.at));
  }

  explain(method: string, url: string, options: string): Explanation {
    return taken(unwrap(wasm.engine_explain(this.at, ...text(method), ...text(url), ...text(options))));
  }

  takeWake(): boolean {
    return !!wasm.engine_takeWake(this.at);
  }

  nextFetch(): Fetch | number {
    return taken(wasm.engine_nextFetch(this.at));
  }

  redirectRefusal(url: string, nth: number): string | null {
    return taken(wasm.engine_redirectRefusal(this.at, ...text(url ?? ""), nth));
  }

  fetched(status: number, headers: Headers, body: Uint8Array): TetoEvent | null {
    return taken(wasm.engine_fetched(this.at, status, headers, ...bytes(body)));
  }

  fetchFailed(cause: string): TetoEvent | null {
    return taken(wasm.engine_fetchFailed(this.at, ...text(cause)));
  }

  /** Asks for a fetch, and awaits `pause` until that has ended. Gives false if there is no config URL. */
  async refresh(pause: () => Promise<void>): Promise<boolean> {
    const ticket = wasm.engine_refresh(this.at);
    if (!ticket) return false;
    try {
      while (!wasm.engine_refreshed(this.at, ticket)) await pause();
      return true;
    } finally {
      wasm.__wbg_ticket_free(ticket, 0);
    }
  }

  setPaused(isPaused: boolean): void {
    wasm.engine_setPaused(this.at, +isPaused);
  }

  records(): string[] {
    return Object.keys(taken<object>(wasm.engine_records(this.at)));
  }

  restore(name: string, stored: string): TetoEvent | null {
    return taken(wasm.engine_restore(this.at, ...text(name), ...text(stored)));
  }

  storeDueIn(): number | null {
    return taken(wasm.engine_storeDueIn(this.at));
  }

  takeUnsaved(): string[] {
    return Object.keys(taken<object>(wasm.engine_takeUnsaved(this.at)));
  }

  merge(name: string, stored: string): string | null {
    return taken(wasm.engine_merge(this.at, ...text(name), ...text(stored)));
  }

  storageFailed(name: string, cause: string): TetoEvent | null {
    return taken(wasm.engine_storageFailed(this.at, ...text(name), ...text(cause)));
  }
}

export function wantsMoreOfErrorBody(status: number, body: Uint8Array): boolean {
  return !!wasm.wantsMoreOfErrorBody(status, ...bytes(body));
}

export function isFollowed(status: number): boolean {
  return !!wasm.isFollowed(status);
}

/** False if the engine is not loaded. */
export function mayHideBody(method: string): boolean {
  return !!wasm?.mayHideBody(...text(method));
}

/** Null also if the engine is not loaded. */
export function announcedMs(xTeto: string): number | null {
  return wasm ? taken(wasm.announcedMs(...text(xTeto))) : null;
}

import type { DeadReason } from "../types.js";
import type { OutboxItem } from "./types.js";

/** A stored request, as the engine gives it. */
export interface Head {
  method: string;
  url: string;
  headers: { name: string; value: string }[];
  /** Where the body begins in what is stored. */
  bodyAt: number;
}

export type Described = Head & Omit<OutboxItem, "headers" | "body" | "queuedAt"> & { queuedAtMs: number };

export const headersOf = ({ headers }: Head): Headers =>
  new Headers(headers.map(({ name, value }): [string, string] => [name, value]));

export class Item implements OutboxItem {
  readonly id: string;
  readonly method: string;
  readonly operation: string | null;
  readonly queuedAt: Date;
  readonly deliveries: number;
  readonly status: number | null;
  readonly deadReason: DeadReason | null;
  readonly #described: Described;
  readonly #body: Uint8Array;

  constructor(described: Described, stored: Uint8Array) {
    this.id = described.id;
    this.method = described.method;
    this.operation = described.operation;
    this.queuedAt = new Date(described.queuedAtMs);
    this.deliveries = described.deliveries;
    this.status = described.status;
    this.deadReason = described.deadReason;
    this.#described = described;
    // A copy, so that its `buffer` is the body and no more.
    this.#body = new Uint8Array(stored.subarray(described.bodyAt));
  }

  get key(): string {
    return this.#described.key;
  }

  get url(): string {
    return this.#described.url;
  }

  get headers(): Headers {
    return headersOf(this.#described);
  }

  get body(): Uint8Array {
    return this.#body;
  }
}

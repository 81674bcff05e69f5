// Finds the stored state that every version must open.

import { readFileSync } from "node:fs";

export const COMPAT = new URL("../../../../tests/compat/js/", import.meta.url);

export const stored = (path) => new URL(`stored/${path}`, COMPAT);

export const storedJson = (path) => JSON.parse(readFileSync(stored(path), "utf8"));

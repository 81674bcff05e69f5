import { readFileSync } from "node:fs";

const MANUAL = readFileSync(new URL("../../../../docs/javascript.md", import.meta.url), "utf8");

export const BLOCKS = [...MANUAL.matchAll(/^```(\w*)\n(.*?)^```/gms)].map(([, language, code]) => ({ language, code }));

/** The manual's code in one language, as one text. */
export const codeIn = (wanted) =>
  BLOCKS.filter(({ language }) => language === wanted)
    .map(({ code }) => code)
    .join("\n");

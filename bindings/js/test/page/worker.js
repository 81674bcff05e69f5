import { createTeto, outcomeOf } from "../../dist/browser.js";

addEventListener("message", async ({ data: { options, url } }) => {
  const teto = await createTeto({ version: "1", policy: { baseDelayMs: 1 }, ...options });
  const { attempts } = outcomeOf(await teto.fetch(url));
  await teto.close();
  postMessage(attempts);
});

import { createTeto } from "teto";
import { showStatus } from "./status.js";
import { Timeline } from "./timeline.js";

const setup = await (await fetch("/setup.json")).json();
const timeline = new Timeline();

const teto = await createTeto({
  app: "web-example",
  version: "1.0.0",
  origins: [setup.api],
  configUrl: setup.configUrl,
  publicKeys: [setup.publicKey],
  // An app would keep the defaults. The budget would stop these retries by itself, and hide the brake's effect.
  refresh: { intervalMs: 1000 },
  policy: { deadlineMs: 6000, attemptTimeoutMs: 1200, budget: { enabled: false } },
  storage: false,
  fetch: (request, init) => timeline.attempt(new URL(request.url).pathname, init.headers, fetch(request, init)),
  onEvent(event) {
    if (event.type === "stop") timeline.stop(event.call.path, event.outcome);
    if (event.type === "config_applied") timeline.note(event.revision, teto.status().throttles);
  },
});

let orders = 0;
function call() {
  if (document.hidden) return;
  const path = `/orders/${++orders}`;
  const failing = document.querySelector("[name=failing]:checked").value;
  timeline.begin(path);
  // The timeline hears of a failure through the stop event.
  teto.fetch(`${setup.api}${path}?failing=${failing}`, { teto: { wholeBody: true } }).catch(() => {});
}

for (const name of ["brake", "lift"]) document.getElementById(name).textContent = setup[name];
call();
setInterval(call, 1000);
setInterval(() => showStatus(teto.status(), timeline.requestsPerCall()), 200);

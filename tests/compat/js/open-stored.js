// Opens what version 0.1.0 left in `stored`, in Node or in a page. Later versions may add to this file and to
// `stored`, and never edit what is there. Each `facts.json` has what that version reported as it closed.
//
// The clock is set from those facts, and both transports are functions, so no date or network matters.

const API = "https://api.teto.invalid";
const MINUTE_MS = 60_000;
const TEN_YEARS_MS = 3653 * 24 * 60 * MINUTE_MS;

/** How long after it was closed the state is opened. */
export const PAUSES = { "a minute": MINUTE_MS, "ten years": TEN_YEARS_MS };

function same(actual, expected) {
  const [got, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  if (got !== wanted) throw new Error(`wanted ${wanted}, got ${got}`);
}

/** Fills a page's IndexedDB from `stored/browser/indexed-db.json`. That version used no other storage. */
export async function fillIndexedDb(databases) {
  const bytesOf = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  for (const { name, version, stores } of databases) {
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const [storeName, records] of Object.entries(stores)) {
        const store = opening.result.createObjectStore(storeName);
        for (const { key, text, base64 } of records) store.put(text ?? bytesOf(base64), key);
      }
    };
    await new Promise((onsuccess, onerror) => Object.assign(opening, { onsuccess, onerror }));
    opening.result.close();
  }
}

/** In Node, `folders` has the `stateDir` and the outbox's `dir`, which must be copies. */
export async function openStored({ createTeto, openOutbox, outcomeOf }, facts, pauseMs, folders = {}) {
  const [{ now }, began] = [Date, performance.now()];
  Date.now = () => facts.closedAt + pauseMs + Math.floor(performance.now() - began);
  const [events, etags, delivered] = [[], [], []];
  let letWritesThrough;
  const writesMayGo = new Promise((resolve) => {
    letWritesThrough = resolve;
  });
  let teto;
  try {
    teto = await createTeto({
      app: "shop",
      version: "2.3.1",
      origins: [API],
      configUrl: "https://config.teto.invalid/v1/config",
      publicKeys: [facts.publicKey],
      stateDir: folders.stateDir,
      policy: { baseDelayMs: 1, outbox: { spreadMs: 0, gapMs: 0, maxAgeMs: 2 * TEN_YEARS_MS } },
      onEvent: (event) => events.push(event.type),
      async configFetch(url, init) {
        etags.push(new Request(url, init).headers.get("if-none-match"));
        return new Response(null, { status: 503 });
      },
      async fetch(input, init) {
        const request = new Request(input, init);
        if (request.method === "GET") return new Response(null, { status: 503 });
        await writesMayGo;
        delivered.push({ request, body: new Uint8Array(await request.arrayBuffer()) });
        return new Response(null, { status: 204 });
      },
    });

    await checkState(teto, facts, pauseMs, outcomeOf);
    // A browser leaves the ETag to its cache.
    same(etags[0], folders.stateDir ? '"7"' : null);
    const outbox = await openOutbox(teto, { name: "account-7", dir: folders.dir });
    await checkItems(outbox, facts);

    letWritesThrough();
    same(await outbox.requeue(facts.deadLetter.id), true);
    same(await outbox.flush(), { pending: 0, deadLetters: 0, bytes: 0 });
    const [photo, refund] = delivered.map(({ request, body }) => described(request, body));
    same([photo, refund, delivered.length], [PHOTO, REFUND, 2]);
    const { headers } = delivered[0].request;
    same([headers.get("x-tentativa"), /op="upload", priority="critical"/.test(headers.get("x-teto"))], ["1", true]);
    same(events.includes("storage_trouble"), false);
  } finally {
    await teto?.close();
    Date.now = now;
  }
}

async function checkState(teto, facts, pauseMs, outcomeOf) {
  for (let turns = 0; turns < 200 && !teto.status().revision; turns++) {
    // Storage that is slow is taken in late.
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  const ended = async (init) => {
    const { stop, attempts } = outcomeOf(await teto.fetch(`${API}/orders`, init));
    return `${stop} ${attempts}`;
  };
  same(await ended({ teto: { operation: "search" } }), "throttled 1");
  // Time alone refills a budget, and then the document's cap shows.
  same(await ended(), pauseMs === MINUTE_MS ? "budget_exhausted 1" : "attempts_exhausted 3");
  const { revision, throttles } = teto.status();
  // The install's id and the clock's correction both move a throttle's end, each by minutes.
  const errorMs = Math.abs(Date.now() + throttles[0].remainingMs - facts.throttleEndsAt);
  same([revision, throttles[0].id, errorMs < 10_000], [7, "search", true]);
}

function described({ method, url, headers }, body) {
  return [method, url, ...["idempotency-key", "content-type", "x-own"].map((name) => headers.get(name)), [...body]];
}

const NOTE = [...new TextEncoder().encode('{"note":"pão"}')];
const REFUND = ["POST", `${API}/refunds`, "refund-1", "application/json", null, NOTE];
const PHOTO = ["PUT", `${API}/photos?album=2`, "photo-1", null, "1", [0, 255, 10, 13, 7]];

async function checkItems(outbox, facts) {
  const [[photo, ...morePending], [refund, ...moreDead]] = [await outbox.pending(), await outbox.deadLetters()];
  same([morePending, moreDead], [[], []]);
  same([described(photo, photo.body), described(refund, refund.body)], [PHOTO, REFUND]);
  const about = ({ id, queuedAt, key, operation, deadReason }) => [
    { id, queuedAt: +queuedAt },
    key,
    operation,
    deadReason,
  ];
  same(about(photo), [facts.pending, "photo-1", "upload", null]);
  same(about(refund), [facts.deadLetter, "refund-1", "refund", "rejected"]);
  same([refund.status, refund.deliveries], [422, 1]);
}

// Draws each call as a row, on a scale that runs from its start to its deadline.

const SCALE_MS = 6000;
const ROWS = 16;
const RECENT_CALLS = 5;

const percent = (ms) => `${Math.min(ms / SCALE_MS, 1) * 100}%`;

function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

export class Timeline {
  #list = document.getElementById("calls");
  #running = new Map();
  #recent = [];

  constructor() {
    for (let ms = 0; ms < SCALE_MS; ms += 1000) {
      const tick = element("span", "", `${ms / 1000} s`);
      tick.style.left = percent(ms);
      document.querySelector("#axis .track").append(tick);
    }
    const draw = () => {
      for (const call of this.#running.values()) stretch(call);
      requestAnimationFrame(draw);
    };
    draw();
  }

  begin(path) {
    const [row, track, verdict] = [element("li", "row"), element("div", "track"), element("span", "verdict")];
    row.append(element("code", "", path), track, verdict);
    this.#add(row);
    this.#running.set(path, { began: performance.now(), track, verdict });
  }

  async attempt(path, headers, sending) {
    const call = this.#running.get(path);
    const block = extend(call, "sending", headers.get("x-tentativa"));
    const end = (className) => {
      block.className = className;
      if (this.#running.has(path)) extend(call, "wait");
    };
    try {
      const response = await sending;
      end(response.ok ? "ok" : response.status === 429 ? "hinted" : "error");
      return response;
    } catch (error) {
      end("timeout");
      throw error;
    }
  }

  stop(path, { stop, attempts }) {
    const call = this.#running.get(path);
    this.#running.delete(path);
    call.verdict.textContent = stop;
    call.verdict.dataset.stop = stop;
    this.#recent = [attempts, ...this.#recent].slice(0, RECENT_CALLS);
  }

  note(revision, throttles) {
    const text = `${throttles.length ? "Throttled" : "No throttles"} from revision ${revision}`;
    this.#add(element("li", throttles.length ? "note braking" : "note", text));
  }

  requestsPerCall() {
    return this.#recent.length ? this.#recent.reduce((sum, attempts) => sum + attempts) / this.#recent.length : null;
  }

  #add(row) {
    this.#list.prepend(row);
    this.#list.children[ROWS]?.remove();
  }
}

/** Ends the call's last block, and begins another. */
function extend(call, className, text) {
  stretch(call);
  call.block = element("i", className, text);
  call.blockBegan = performance.now();
  call.block.style.left = percent(call.blockBegan - call.began);
  call.track.append(call.block);
  return call.block;
}

function stretch({ block, blockBegan }) {
  if (block) block.style.width = percent(performance.now() - blockBegan);
}

// Starts a real browser, and serves it the package.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import puppeteer from "puppeteer-core";

const TYPES = { ".js": "text/javascript", ".wasm": "application/wasm" };

export const isFirefox = (program) => /firefox/i.test(basename(program));

export function launch(program, userDataDir, chromiumOptions) {
  const quiet = ["--disable-gpu", "--disable-quic", "--disable-component-update", "--no-proxy-server"];
  // Three minutes in, Chromium would start a process to rate the machine, which a soak takes for a leak.
  quiet.push("--enable-features=LogOnDeviceMetricsOnStartup:on_device_startup_metric_delay/1000h");
  // Chromium refuses to sandbox itself as root.
  const args = [...quiet, ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
  return puppeteer.launch({
    executablePath: program,
    userDataDir,
    ...(isFirefox(program) ? { browser: "firefox" } : { args, pipe: true, ...chromiumOptions }),
  });
}

/** Answers with the file that the path names in `folder`, or else with an empty page. */
export async function sendFile(request, response, folder) {
  const { pathname } = new URL(request.url, "http://localhost");
  const type = TYPES[extname(pathname)];
  const body = type ? await readFile(new URL(`.${pathname}`, folder)).catch(() => null) : "<!doctype html>";
  response.writeHead(body ? 200 : 404, { "content-type": type ?? "text/html" }).end(body);
}

export function listen(handler, port = 0) {
  return new Promise((resolve, reject) => {
    const server = createServer(handler).on("error", reject);
    server.listen(port, "127.0.0.1", () => {
      const close = () => server.close().closeAllConnections();
      resolve({ url: `http://127.0.0.1:${server.address().port}`, close, server });
    });
  });
}

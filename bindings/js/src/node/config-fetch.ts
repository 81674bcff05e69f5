// A GET that does not keep Node alive, as its `fetch` would for as long as a config host is silent.

import { get as getHttp } from "node:http";
import { get as getHttps } from "node:https";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";

export function configFetch(url: string, { headers, signal }: RequestInit): Promise<Response> {
  return new Promise((resolve, reject) => {
    const options = { headers: { ...(headers as object), "accept-encoding": "gzip", connection: "close" } };
    const request = (/^https/i.test(url) ? getHttps : getHttp)(url, { ...options, signal: signal as AbortSignal });
    request.on("socket", (socket) => socket.unref());
    request.on("error", reject);
    request.on("response", (message) => {
      try {
        const status = message.statusCode ?? 0;
        const isZipped = message.headers["content-encoding"] === "gzip";
        message.on("error", reject);
        const body = () => Readable.toWeb(isZipped ? pipeline(message, createGunzip(), () => {}) : message);
        const hasBody = status < 300 && status !== 204 && status !== 205;
        const headers = Object.entries(message.headers).map(([name, value]): [string, string] => [name, `${value}`]);
        resolve(new Response(hasBody ? (body() as ReadableStream) : null, { status, headers }));
      } catch (error) {
        reject(error);
      }
    });
  });
}

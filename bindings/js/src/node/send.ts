// Turns the errors of Node's `fetch` into the few facts that the engine decides by.

import { subscribe } from "node:diagnostics_channel";
import { AttemptFailure } from "../results.js";

interface Cause {
  code?: string;
  syscall?: string;
  message?: string;
  /** One for each of a host's addresses. */
  errors?: Cause[];
}

const CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|UNKNOWN_CA/;
const INVALID = /^UND_ERR_(INVALID_ARG|NOT_SUPPORTED|REQ_CONTENT)|redirect|bad port|URL|integrity/;

const inFlight = new Set<{ url: string; redirected: boolean }>();
let listening = false;

/** An error tells of the last hop alone, so any redirect from an attempt's origin meanwhile may have been its own. */
function noteRedirect(message: unknown): void {
  const { request, response } = message as { request?: { origin?: unknown }; response?: { statusCode: number } };
  if (!response || response.statusCode < 300 || response.statusCode > 308 || response.statusCode === 304) return;
  for (const attempt of inFlight) attempt.redirected ||= attempt.url.startsWith(`${request?.origin ?? ""}`);
}

export async function send(url: string, attempt: () => Promise<Response>): Promise<Response> {
  if (!listening) subscribe("undici:request:headers", noteRedirect);
  listening = true;
  const watched = { url, redirected: false };
  inFlight.add(watched);
  try {
    return await attempt();
  } catch (error) {
    throw error instanceof AttemptFailure ? error : describe(error, watched.redirected);
  } finally {
    inFlight.delete(watched);
  }
}

function describe(error: unknown, redirected: boolean): AttemptFailure {
  const cause: Cause = Object(Object(error).cause);
  const all = (test: (cause: Cause) => boolean): boolean => (cause.errors?.length ? cause.errors : [cause]).every(test);
  const isCertificate = CERTIFICATE.test(cause.code ?? "");
  const isSlow = cause.code === "UND_ERR_CONNECT_TIMEOUT";
  let kind = isSlow ? "timeout" : "network";
  if (all(({ code }) => code === "ENETUNREACH" || code === "ENETDOWN")) kind = "offline";
  if (INVALID.test(cause.code ?? cause.message ?? "")) kind = "invalid_request";
  if (isCertificate) kind = "certificate";
  const neverConnected = isSlow || all(({ syscall }) => syscall === "connect" || syscall === "getaddrinfo");
  return new AttemptFailure(kind, { cause: error, neverLeft: !redirected && (isCertificate || neverConnected) });
}

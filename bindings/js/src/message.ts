/** With its cause, which is where `fetch` puts the detail. */
export function messageOf(error: unknown): string {
  const { message = error, cause } = Object(error);
  return cause?.message ? `${message}: ${cause.message}` : `${message}`;
}

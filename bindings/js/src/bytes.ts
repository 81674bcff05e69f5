// Reading bodies.

/** Filled as the bytes arrive, so that what came before a failure is kept. */
export interface Read {
  body: Uint8Array;
}

export const NOTHING: Uint8Array = new Uint8Array();

/** Gives `take` each piece until it returns false. What is left is cancelled. */
export async function eachPiece(
  stream: ReadableStream<Uint8Array> | null,
  take: (piece: Uint8Array) => boolean,
): Promise<void> {
  const reader = stream?.getReader();
  for (;;) {
    const piece = (await reader?.read())?.value;
    if (!piece) return;
    // The cancelling of one branch of a cloned body is not settled until the other ends.
    if (!take(piece)) return void reader?.cancel().catch(() => {});
  }
}

export function readWhile(response: Response, read: Read, wantsMore: () => boolean): Promise<void> {
  let room = NOTHING;
  return eachPiece(response.body, (piece) => {
    const length = read.body.length + piece.length;
    if (length > room.length) {
      room = new Uint8Array(length + read.body.length);
      room.set(read.body);
    }
    room.set(piece, read.body.length);
    read.body = room.subarray(0, length);
    return wantsMore();
  });
}

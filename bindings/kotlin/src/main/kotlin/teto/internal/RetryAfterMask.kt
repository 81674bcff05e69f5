package teto.internal

import okhttp3.Response

private const val RETRY_AFTER = "Retry-After"
private const val MASK = "left to Teto"

/**
 * OkHttp reads the last `Retry-After` of a 408 or a 503. It sends again if that is 0, or for a 408 if there is none,
 * and it throws if the number is too large. A last value that is no number prevents all three.
 */
internal fun Response.masked(): Response {
    if (code != 408 && code != 503) return this
    val value = header(RETRY_AFTER)
    val provokes = if (value == null) code == 408 else value.all(Char::isDigit) && (value.toIntOrNull() ?: 0) == 0
    return if (provokes) newBuilder().addHeader(RETRY_AFTER, MASK).build() else this
}

/** The response as the server sent it. */
internal fun Response.unmasked(): Response {
    if (header(RETRY_AFTER) != MASK) return this
    val sent = headers.newBuilder().removeAll(RETRY_AFTER)
    for (value in headers(RETRY_AFTER).dropLast(1)) sent.addUnsafeNonAscii(RETRY_AFTER, value)
    return newBuilder().headers(sent.build()).networkResponse(networkResponse?.unmasked()).build()
}

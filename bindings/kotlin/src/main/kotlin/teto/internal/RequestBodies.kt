package teto.internal

import okhttp3.MultipartBody
import okhttp3.Request
import okhttp3.RequestBody
import okhttp3.RequestBody.Companion.toRequestBody
import okio.Buffer

/** OkHttp 4 calls a multipart body replayable whatever its parts are. */
internal fun RequestBody?.isReplayable(): Boolean = when {
    this == null -> true
    isOneShot() || isDuplex() -> false
    else -> this !is MultipartBody || parts.all { it.body.isReplayable() }
}

/**
 * The request to send from now on, and a digest of its body if one can be had.
 *
 * Many bodies read a stream without saying that they are one-shot, so the bytes that were read are the ones sent.
 */
internal fun Request.withBodyDigest(sendsOwnBody: Boolean, maxBytes: Long): Pair<Request, ByteArray?> {
    val body = body ?: return this to ByteArray(0)
    // For another stack, an empty body may stand for one that the stack adds by itself.
    val sizes = (if (sendsOwnBody) 0L else 1L)..maxBytes
    val bytes = runCatching {
        val size = if (body.isReplayable()) body.contentLength() else -1
        if (size in sizes) Buffer().also(body::writeTo).takeIf { it.size == size }?.readByteString() else null
    }.getOrNull() ?: return this to null
    val digest = if (bytes.size == 0) bytes else bytes.sha256()
    return newBuilder().method(method, bytes.toRequestBody(body.contentType())).build() to digest.toByteArray()
}

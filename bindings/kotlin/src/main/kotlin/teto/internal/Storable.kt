package teto.internal

import okhttp3.Request
import okhttp3.RequestBody
import okio.Buffer
import okio.ForwardingSink
import okio.buffer
import teto.CallOptions
import teto.SetupException
import teto.internal.ffi.Engine
import teto.internal.ffi.Request as EngineRequest

/** The request as an outbox keeps it, with its body read to the end. */
internal fun Request.storable(engine: Engine, options: CallOptions): EngineRequest {
    if (options.fallback != null) throw SetupException("fallback", "`fallback` does not apply to a queued write")
    // As in OkHttp, the body's type wins over the header.
    val type = body?.contentType()
    val kept = headers.filter { (name) -> type == null || !name.equals("Content-Type", ignoreCase = true) }
    val texts = (kept + listOfNotNull(type?.let { "Content-Type" to "$it" })).flatMap { it.toList() }
    val roomFor = { bytes: Long -> translating { engine.roomForBody(method, "$url", options.forEngine, bytes) } }
    val bytes = body?.readWhole(roomFor) ?: ByteArray(0)
    return EngineRequest(method, "$url", texts, bytes)
}

private fun RequestBody.readWhole(roomFor: (bytes: Long) -> Long): ByteArray {
    if (isDuplex()) throw SetupException("body", "`body` is duplex, which cannot be stored")
    val declared = contentLength()
    var written = 0L
    var room = roomFor(declared)
    fun checkSize() {
        if (written > room) room = roomFor(written)
    }
    val read = Buffer()
    val bounded = object : ForwardingSink(read) {
        override fun write(source: Buffer, byteCount: Long) {
            written += byteCount
            checkSize()
            super.write(source, byteCount)
        }
    }
    bounded.buffer().also(::writeTo).close()
    // The body may have caught the first refusal.
    checkSize()
    if (declared >= 0 && declared != written) {
        throw SetupException("body", "`body` has a `contentLength` of $declared, and wrote $written bytes")
    }
    return read.readByteArray()
}

package teto.internal

import okhttp3.Headers
import java.nio.ByteBuffer
import java.util.concurrent.ArrayBlockingQueue

private const val SMALLEST_BUFFER = 8 * 1024
private const val LARGEST_KEPT_BUFFER = 128 * 1024

// Direct buffers are slow to make, and are freed at the garbage collector's pace.
private val spareBuffers = ArrayBlockingQueue<ByteBuffer>(8)

/** The form in which headers cross to the engine. */
internal fun Headers.toLines(): String = buildString {
    // `addUnsafeNonAscii` lets a line break into a value.
    for (index in 0 until size) append(name(index)).append(':').append(value(index).replace('\n', ' ')).append('\n')
}

/** Lends [block] these bytes as direct buffers, which the engine reads in place. */
internal fun <T> lend(first: ByteArray, second: ByteArray, block: (ByteBuffer, ByteBuffer) -> T): T {
    val size = first.size + second.size
    val buffer = spareBuffers.poll()?.takeIf { it.capacity() >= size }
        ?: ByteBuffer.allocateDirect(maxOf(size, SMALLEST_BUFFER))
    try {
        buffer.clear()
        buffer.put(first).put(second).flip()
        return block(buffer.duplicate().apply { limit(first.size) }, buffer.apply { position(first.size) })
    } finally {
        if (buffer.capacity() <= LARGEST_KEPT_BUFFER) spareBuffers.offer(buffer)
    }
}

internal fun <T> lend(bytes: ByteArray, block: (ByteBuffer) -> T): T =
    lend(bytes, ByteArray(0)) { buffer, _ -> block(buffer) }

package teto.internal

import com.sun.jna.Native
import com.sun.jna.Pointer
import okhttp3.Headers
import teto.internal.ffi.Engine
import teto.internal.ffi.Fault
import teto.internal.ffi.FfiConverterString
import teto.internal.ffi.FfiConverterTypeTurn
import teto.internal.ffi.ForeignBytes
import teto.internal.ffi.InternalException
import teto.internal.ffi.Turn
import teto.internal.ffi.UNIFFI_CALL_SUCCESS
import teto.internal.ffi.UniffiLib
import teto.internal.ffi.UniffiRustCallStatusBuffer
import java.nio.ByteBuffer
import java.util.concurrent.ArrayBlockingQueue

/** The form in which headers cross to the engine. */
internal fun Headers.toLines(): String = buildString {
    // `addUnsafeNonAscii` lets a line break into a value.
    for (index in 0 until size) append(name(index)).append(':').append(value(index).replace('\n', ' ')).append('\n')
}

/**
 * Native memory for bytes that the engine reads in place. It is pooled, because it is slow to make and is freed at
 * the garbage collector's pace.
 *
 * The two calls that every success makes go round their generated wrappers, which would build a JNA structure for
 * each argument, and so take most of the time that Teto adds. They name their arguments, so that a change in Rust
 * fails the build, and `CrossingTest` holds them to the wrappers.
 */
internal class Crossing private constructor(capacity: Int) {
    private val buffer = ByteBuffer.allocateDirect(capacity)
    private val address = Native.getDirectBufferPointer(buffer)
    private val first = ForeignBytes.ByValue()
    private val second = ForeignBytes.ByValue()

    /** For the generated wrappers. */
    fun hold(bytes: ByteArray): ByteBuffer = buffer.apply { clear() }.put(bytes).apply { flip() }

    /** [Engine.begin]. */
    fun begin(engine: Engine, id: Long, head: ByteArray, replayable: Boolean): Turn {
        first.place(head, at = 0)
        val turn = checked { status ->
            UniffiLib.uniffi_teto_ffi_fn_method_engine_begin(
                ptr = engine.uniffiCloneHandle(),
                id = id,
                head = first,
                replayable = replayable.byte,
                uniffi_out_err = status,
            )
        }
        return FfiConverterTypeTurn.lift(turn)
    }

    /** [Engine.answered]. */
    fun answered(engine: Engine, id: Long, code: Int, headers: ByteArray, body: ByteArray, redirected: Boolean): Int {
        first.place(headers, at = 0)
        second.place(body, at = headers.size)
        return checked { status ->
            UniffiLib.uniffi_teto_ffi_fn_method_engine_answered(
                ptr = engine.uniffiCloneHandle(),
                id = id,
                status = code,
                headers = first,
                body = second,
                redirected = redirected.byte,
                uniffi_out_err = status,
            )
        }
    }

    private fun ForeignBytes.place(bytes: ByteArray, at: Int) {
        buffer.apply { clear() }.apply { position(at) }.put(bytes)
        len = bytes.size
        data = address.share(at.toLong())
    }

    private inline fun <T> checked(call: (status: Pointer) -> T): T {
        val status = UniffiRustCallStatusBuffer.get()
        val result = call(status)
        if (status.getByte(0) == UNIFFI_CALL_SUCCESS) return result
        val failure = UniffiRustCallStatusBuffer.takeFailure(status)
        if (failure.isError()) throw Fault.lift(failure.error_buf)
        throw InternalException(if (failure.error_buf.len > 0) FfiConverterString.lift(failure.error_buf) else "panic")
    }

    private val Boolean.byte: Byte get() = if (this) 1 else 0

    companion object {
        private const val SMALLEST = 8 * 1024
        private const val LARGEST_KEPT = 128 * 1024
        private val spare = ArrayBlockingQueue<Crossing>(8)

        /** Lends [block] room for this many bytes. */
        fun <T> of(bytes: Int, block: Crossing.() -> T): T {
            val crossing = spare.poll()?.takeIf { it.buffer.capacity() >= bytes } ?: Crossing(maxOf(bytes, SMALLEST))
            try {
                return crossing.block()
            } finally {
                // The lock is a fence: without it, the memory could be collected while the engine reads it.
                if (synchronized(crossing) { crossing.buffer.capacity() } <= LARGEST_KEPT) spare.offer(crossing)
            }
        }
    }
}

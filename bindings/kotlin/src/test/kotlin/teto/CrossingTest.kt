package teto

import okhttp3.Headers
import okhttp3.Headers.Companion.headersOf
import okhttp3.Request
import org.junit.jupiter.api.Assertions.assertEquals
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.assertThrows
import teto.internal.Crossing
import teto.internal.ffi.Engine
import teto.internal.ffi.Fault
import teto.internal.ffi.Step
import teto.internal.ffi.Turn
import java.nio.ByteBuffer
import java.util.concurrent.Executors

class CrossingTest : Rig() {
    private val request = Request.Builder().url("https://api.example.com").build()

    /** If this stops compiling, a Rust signature has changed, and `Crossing` must follow it. */
    @Test
    fun `the direct calls do what the generated wrappers do`() {
        val wrappedBegin: Engine.(Long, ByteBuffer, Boolean) -> Turn = Engine::begin
        val wrappedAnswered: Engine.(Long, Int, ByteBuffer, ByteBuffer, Boolean) -> Int = Engine::answered
        fun native(bytes: ByteArray) = ByteBuffer.allocateDirect(bytes.size).put(bytes).apply { flip() }
        fun Turn.gist() = (step as? Step.Stop)?.outcome ?: step.javaClass

        val engine = teto().core.engine
        val (head, headers, body) =
            listOf("POST\nhttps://api.example.com/\n", "retry-after:900\n", """{"repetivel":true}""")
                .map(String::toByteArray)
        val endings = listOf(true to false, false to false, true to true).map { (replayable, redirected) ->
            val wrapped = listOf(
                engine.wrappedBegin(1, native(head), replayable).gist(),
                engine.wrappedAnswered(1, 400, native(headers), native(body), redirected),
                engine.next(1).gist(),
            )
            val direct = listOf(
                Crossing.of(head.size) { begin(engine, 2, head, replayable) }.gist(),
                Crossing.of(headers.size + body.size) { answered(engine, 2, 400, headers, body, redirected) },
                engine.next(2).gist(),
            )
            assertEquals(wrapped, direct)
            direct.last()
        }
        assertEquals(3, endings.toSet().size, "each flag must matter: $endings")
    }

    @Test
    fun `the engine's error is thrown, and does not spoil the next call`() {
        val teto = teto()
        val engine = teto.core.engine
        assertThrows<Fault.Setup> { Crossing.of(0) { begin(engine, 0, ByteArray(0), true) } }
        assertThrows<Fault.NoSuchCall> {
            Crossing.of(0) { answered(engine, 0, 200, ByteArray(0), ByteArray(0), false) }
        }
        assertEquals(StopReason.SUCCESS, teto.runBlocking(request) { Reply(Unit, 200) }.outcome.stop)
    }

    @Test
    fun `calls of many sizes at once each get their own answer`() {
        val teto = teto({ maxAttempts(1) })
        fun hint(seconds: Int): Long {
            val padding = headersOf("x-padding", "x".repeat(seconds * 1500))
            val body = """{"tentar_apos_s":$seconds}""".toByteArray()
            val padded = request.newBuilder().headers(padding).build()
            return teto.runBlocking(padded) { Reply(Unit, 503, padding, body) }.outcome.retryAfter!!.inWholeSeconds
        }
        val threads = Executors.newFixedThreadPool(12)
        val hints = (1..100).map { threads.submit<Long> { hint(it) } }.also { threads.shutdown() }
        assertEquals((1L..100).toList(), hints.map { it.get() })
    }

    @Test
    fun `a line break in a value is not another header`() {
        val headers = Headers.Builder().addUnsafeNonAscii("x-note", "olá\nRetry-After: 200").build()
        assertEquals(null, teto().runBlocking(request) { Reply(Unit, 400, headers) }.outcome.retryAfter)
    }

    @Test
    fun `the engine takes every URL that OkHttp does`() {
        val teto = teto()
        val urls =
            listOf("http://[::1]:8/a", "https://u:p%40@a_b.example./%zz|é?q=a b#c", "http://ção.example", "http://1")
        for (url in urls) assertEquals(1, teto.runBlocking(get(url)) { Reply(Unit, 200) }.outcome.attempts, url)
    }
}

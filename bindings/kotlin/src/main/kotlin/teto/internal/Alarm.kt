package teto.internal

import okio.AsyncTimeout
import java.util.concurrent.TimeUnit

/**
 * Calls [abort] when the time is up, and again until it is stopped: a connection that is aborted makes OkHttp try the
 * host's next address. Before that it calls [meanwhile] at doubling intervals, so that a long wait costs few wakes.
 * Both run on Okio's watchdog thread.
 */
internal class Alarm(millis: Long, private val abort: () -> Unit, private val meanwhile: () -> Unit = {}) {
    private val untilNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis)
    private var intervalNanos = FIRST_INTERVAL_NANOS
    private var timer: AsyncTimeout? = null

    @Volatile var hasRung = false
        private set

    init {
        set(minOf(intervalNanos, TimeUnit.MILLISECONDS.toNanos(millis)))
    }

    /** Once this returns, neither function is running, and neither ever will. */
    @Synchronized
    fun stop() {
        timer?.exit()
        timer = null
    }

    @Synchronized
    private fun set(nanos: Long) {
        timer = object : AsyncTimeout() {
            override fun timedOut() = wake()
        }
        timer?.timeout(nanos, TimeUnit.NANOSECONDS)
        timer?.enter()
    }

    @Synchronized
    private fun wake() {
        if (timer == null) return
        val leftNanos = untilNanos - System.nanoTime()
        hasRung = leftNanos <= 0
        // Every socket in the process needs this thread to live.
        runCatching(if (hasRung) abort else meanwhile)
        intervalNanos = if (hasRung) AGAIN_NANOS else minOf(intervalNanos * 2, leftNanos)
        set(intervalNanos)
    }

    private companion object {
        const val FIRST_INTERVAL_NANOS = 50_000_000L
        const val AGAIN_NANOS = 20_000_000L
    }
}

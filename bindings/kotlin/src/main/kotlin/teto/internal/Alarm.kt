package teto.internal

import okio.AsyncTimeout
import java.util.concurrent.TimeUnit

/**
 * Calls [abort] when the time is up, and again until it is stopped: a connection that is aborted makes OkHttp try the
 * host's next address. It runs on Okio's watchdog thread.
 */
internal class Alarm(millis: Long, private val abort: () -> Unit) {
    private var timer: AsyncTimeout? = null

    @Volatile var hasRung = false
        private set

    init {
        set(millis)
    }

    /** Once this returns, [abort] is not running and never will. */
    @Synchronized
    fun stop() {
        timer?.exit()
        timer = null
    }

    @Synchronized
    private fun set(millis: Long) {
        timer = object : AsyncTimeout() {
            override fun timedOut() = ring()
        }
        timer?.timeout(millis, TimeUnit.MILLISECONDS)
        timer?.enter()
    }

    @Synchronized
    private fun ring() {
        if (timer == null) return
        hasRung = true
        // Every socket in the process needs this thread to live.
        runCatching(abort)
        set(AGAIN_MILLIS)
    }

    private companion object {
        const val AGAIN_MILLIS = 20L
    }
}

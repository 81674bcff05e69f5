package teto.internal

import kotlinx.coroutines.CoroutineDispatcher
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.withContext
import kotlin.concurrent.thread
import kotlin.coroutines.ContinuationInterceptor

private const val REST_MILLIS = 1000L

/** A daemon, not yet started, that repeats [turn] until it returns false. */
internal fun loopingThread(name: String, turn: () -> Boolean): Thread =
    thread(start = false, isDaemon = true, name = name) {
        // Anything that escaped this thread would end an Android app.
        while (runCatching(turn).onFailure { runCatching { Thread.sleep(REST_MILLIS) } }.getOrDefault(true)) {
            Thread.interrupted()
        }
    }

/**
 * For a [wait] that another thread ends. A caller with no dispatcher, such as `suspend fun main`, would go on in that
 * thread, and keep it from its own work.
 */
internal suspend fun <T> dispatched(wait: suspend () -> T): T {
    val context = currentCoroutineContext()
    val hasDispatcher = (context[ContinuationInterceptor] as? CoroutineDispatcher)?.isDispatchNeeded(context) == true
    return if (hasDispatcher) wait() else withContext(Dispatchers.IO) { wait() }
}

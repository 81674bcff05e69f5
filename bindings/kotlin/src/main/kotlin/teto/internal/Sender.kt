package teto.internal

import okhttp3.Interceptor
import okhttp3.Response
import teto.Attempt
import teto.FailureKind
import java.io.IOException
import java.net.SocketTimeoutException
import java.util.concurrent.TimeUnit

/** Makes the attempts of one OkHttp call, and keeps the last response. */
internal class Sender(
    private val core: Core,
    private val chain: Interceptor.Chain,
    private val internals: CallInternals,
    private val wantsWholeBody: Boolean,
) {
    private val call = chain.call()

    /** The attempt whose response is still on its connection. */
    private var holdingConnection: Attempt? = null

    @Volatile private var hops = Hops()

    @Volatile private var abortedConnecting = false

    var last: Response? = null
        private set

    fun stopIfCancelled() {
        if (call.isCanceled()) throw OwnFailure("Canceled")
        if (Thread.currentThread().isInterrupted) throw InterruptedException()
    }

    fun send(attempt: Attempt): Tried<Unit> {
        hops = Hops()
        abortedConnecting = false
        val alarm = Alarm(attempt.timeoutMillis, ::abort) { internals.repeatCancel(call) }
        HopInterceptor.attempts[call] = hops
        try {
            val response = try {
                proceed(attempt).unmasked()
            } catch (error: IOException) {
                return failure(error, alarm.hasRung)
            }
            try {
                // What follows a 101 is not a body.
                val isWhole = wantsWholeBody && response.code != 101
                return if (isWhole) whole(response, alarm) else streamed(attempt, response, alarm)
            } finally {
                if (last !== response) response.body?.close()
            }
        } catch (error: Throwable) {
            if (error is InterruptedException) throw error
            return Failed(FailureKind.INVALID_REQUEST, error)
        } finally {
            alarm.stop()
            HopInterceptor.attempts.remove(call)
        }
    }

    /** OkHttp allows a call one open response, and this one may yet be the last, so its body is read ahead. */
    fun releaseLast() {
        val attempt = holdingConnection ?: return
        val response = checkNotNull(last)
        holdingConnection = null
        val alarm = Alarm(minOf(core.limits.deviceDrainMs, attempt.timeoutMillis), ::abort)
        val isWhole = runCatching { !response.source.request(core.limits.keptBytes + 1) }.getOrDefault(false)
        alarm.stop()
        last = response.detached(if (isWhole) null else IOException("the rest of this body was dropped for a retry"))
    }

    private fun proceed(attempt: Attempt): Response {
        val appsOwn = chain.connectTimeoutMillis().takeIf { it > 0 } ?: Int.MAX_VALUE
        val limited = chain.withConnectTimeout(
            minOf(appsOwn, attempt.connectTimeoutMillis.toInt()),
            TimeUnit.MILLISECONDS,
        )
        repeat(MOST_STALE_CONNECTIONS) {
            try {
                return limited.proceed(attempt.request)
            } catch (error: IOException) {
                // A stale connection has now left the pool. One of the app's interceptors may have wrapped the news.
                if (!hops.isUnsent || error.causes().none { it is StaleConnection }) throw error
            }
        }
        throw StaleConnection()
    }

    private fun whole(response: Response, alarm: Alarm): Tried<Unit> {
        val limit = core.maxBodyBytes
        val error = try {
            if (!response.source.request(limit + 1)) return keep(response.detached())
            OwnFailure("the body is over $limit bytes; stream it, or raise `maxBodyBytes`")
        } catch (error: IOException) {
            error
        }
        val partial = response.detached().head()
        if (alarm.hasRung) return timedOut(neverLeft = false, hops.redirected, partial)
        val kind = if (error is OwnFailure) FailureKind.TOO_LARGE else kindOf(error)
        return Failed(kind, unshared(error), neverLeft = false, hops.redirected, partial)
    }

    private fun streamed(attempt: Attempt, response: Response, alarm: Alarm): Tried<Unit> {
        if (alarm.hasRung) return timedOut(neverLeft = false, hops.redirected)
        val error = try {
            response.readErrorBody(core.peekBytes)
            null
        } catch (error: IOException) {
            error
        }
        alarm.stop()
        return when {
            alarm.hasRung && response.code < 400 -> timedOut(neverLeft = false, hops.redirected)
            alarm.hasRung -> keep(response.detached(SocketTimeoutException("timeout")))
            error != null -> keep(response.detached(error))
            else -> keep(response).also { holdingConnection = attempt }
        }
    }

    private fun keep(response: Response): Tried<Unit> {
        last = response
        return Answered(Unit, response.head(), hops.redirected)
    }

    private fun Response.head() = Head(code, headers, source.buffer)

    private fun failure(thrown: IOException, isOverdue: Boolean): Failed {
        val error = (thrown as? Unrecoverable)?.cause ?: thrown
        // No request seen is no proof, since one of the app's interceptors may have a transport of its own.
        val neverLeft = when {
            hops.isLost -> isRefusedStream(error)
            else -> hops.heldBack || abortedConnecting || thrown is Unrecoverable || isConnectFailure(error)
        }
        return when {
            isOverdue -> timedOut(neverLeft, hops.failsAfterRedirect)
            thrown is Misdirected -> Failed(FailureKind.CONNECTION_RETIRED, error, neverLeft, hops.redirected)
            else -> Failed(kindOf(error), unshared(error), neverLeft, hops.failsAfterRedirect)
        }
    }

    /** A broken HTTP/2 connection gives all its calls one exception, and each must carry an outcome of its own. */
    private fun unshared(error: IOException) = if (hops.connection?.isHttp1 == false) error.copy() else error

    private fun abort() {
        hops.isClosed = true
        if (internals.abortConnecting(call)) abortedConnecting = true
        // Closing the socket is the last resort, since on HTTP/2 it fails the other calls on it too.
        if (internals.knowsExchanges) internals.abortExchange(call) else hops.connection?.socket()?.close()
    }

    private companion object {
        const val MOST_STALE_CONNECTIONS = 256
    }
}

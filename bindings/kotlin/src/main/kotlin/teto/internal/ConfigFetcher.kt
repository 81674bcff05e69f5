package teto.internal

import okhttp3.Authenticator
import okhttp3.Call
import okhttp3.ConnectionPool
import okhttp3.CookieJar
import okhttp3.Dispatcher
import okhttp3.EventListener
import okhttp3.Headers
import okhttp3.HttpUrl
import okhttp3.HttpUrl.Companion.toHttpUrlOrNull
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import teto.internal.ffi.Engine
import teto.internal.ffi.Event
import teto.internal.ffi.Fetch
import teto.internal.ffi.isFollowed
import java.io.IOException
import java.io.InterruptedIOException
import java.net.SocketException
import java.net.UnknownHostException
import java.net.UnknownServiceException
import java.util.concurrent.ExecutionException
import java.util.concurrent.FutureTask
import java.util.concurrent.TimeUnit
import java.util.concurrent.TimeoutException
import javax.net.ssl.SSLException
import kotlin.concurrent.thread

/** Fetches the config document, over a client of its own. */
internal class ConfigFetcher(private val engine: Engine, settingsFrom: OkHttpClient?) {
    // Lazy, so that the system's certificates are not read on the app's main thread.
    private val client by lazy {
        (settingsFrom?.newBuilder() ?: OkHttpClient.Builder())
            .apply { interceptors().clear() }
            .apply { networkInterceptors().clear() }
            .addNetworkInterceptor(HopInterceptor)
            .authenticator(Authenticator.NONE)
            .cookieJar(CookieJar.NO_COOKIES)
            .cache(null)
            .eventListener(EventListener.NONE)
            .dispatcher(Dispatcher())
            .followRedirects(false)
            // With no room for an idle connection, OkHttp would close it before HTTP/2's end of stream is read.
            .connectionPool(ConnectionPool(1, 1, TimeUnit.MINUTES))
            .build()
    }

    @Volatile private var running: Download? = null

    @Volatile private var closed = false

    fun fetch(fetch: Fetch): Event? {
        val download = Download(fetch).also { running = it }
        val answer = try {
            if (closed) download.cancel()
            download.await()
        } catch (error: Throwable) {
            return if (closed) null else engine.fetchFailed(describe(error))
        } finally {
            download.cancel()
        }
        return engine.fetched(answer.status, answer.headers.toLines().encodeToByteArray(), answer.body)
    }

    fun close() {
        closed = true
        running?.cancel()
    }

    private class Answer(val status: Int, val headers: Headers, val body: ByteArray)

    private class Refusal(message: String) : IOException(message)

    private inner class Download(private val fetch: Fetch) {
        private val task = FutureTask(::follow)

        @Volatile private var call: Call? = null

        /** It runs on another thread, because cancelling a call does not end a name lookup. */
        fun await(): Answer {
            thread(name = "teto-fetch", isDaemon = true, block = task::run)
            return task.get(fetch.timeoutMs.toLong(), TimeUnit.MILLISECONDS)
        }

        fun cancel() {
            task.cancel(false)
            call?.cancel()
        }

        private fun follow(): Answer {
            var url = fetch.url.toHttpUrlOrNull() ?: throw Refusal("OkHttp cannot read the URL")
            var redirects = 0
            while (true) {
                val location = try {
                    get(url).use { response ->
                        response.header("Location")?.takeIf { isFollowed(response.code) } ?: return read(response)
                    }
                } finally {
                    // A fleet that kept connections open between polls would fill the config host with idle sockets.
                    client.connectionPool.evictAll()
                }
                url = url.resolve(location) ?: throw Refusal("it was redirected to something that is not a URL")
                engine.redirectRefusal("$url", ++redirects)?.let { throw Refusal(it) }
            }
        }

        private fun get(url: HttpUrl): Response {
            val headers = Headers.Builder().apply { fetch.etag?.let { addUnsafeNonAscii("If-None-Match", it) } }
            val next = client.newCall(Request.Builder().url(url).headers(headers.build()).build())
            call = next
            if (task.isCancelled) next.cancel()
            // It never rings: `await` keeps the time, and a fetch left behind in a name lookup should wake it seldom.
            val alarm = Alarm(Long.MAX_VALUE, abort = {}) { CallInternals.OF_OKHTTP.repeatCancel(next) }
            try {
                return next.execute().unmasked()
            } finally {
                alarm.stop()
            }
        }

        private fun read(response: Response): Answer {
            // An error's body is of no use, and a broken one must not cost us its `Retry-After`.
            val body = if (response.isSuccessful) response.peekBody(fetch.maxBytes + 1L).bytes() else ByteArray(0)
            return Answer(response.code, response.headers, body)
        }
    }

    /** Other messages may quote a URL's query or what the server sent. */
    private fun describe(error: Throwable): String = when (error) {
        is ExecutionException, is Unrecoverable -> error.cause?.let(::describe) ?: "failed"
        is TimeoutException, is InterruptedIOException -> "timed out"
        is Refusal -> error.message.orEmpty()
        is UnknownHostException, is SocketException, is SSLException, is UnknownServiceException -> "$error"
        else -> error.javaClass.name
    }
}

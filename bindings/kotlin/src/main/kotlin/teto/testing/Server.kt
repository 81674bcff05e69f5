package teto.testing

import okhttp3.Headers
import teto.SetupException
import java.io.Closeable
import java.io.IOException

/**
 * A scripted API and a fixed config document on loopback, for testing an app's own cap. It listens until it is closed,
 * and never keeps a process alive.
 *
 * @param statuses One for each request, in order. The last one repeats.
 * @param document The config document, as JSON. Whether it is a good one is for the client to say.
 * @throws SetupException if [statuses] is empty, or has one that is not from 200 to 599.
 */
class Server
@JvmOverloads
@Throws(IOException::class)
constructor(
    statuses: List<Int> = listOf(503),
    document: String = """{"schema": 1}""",
) : Closeable {
    private val script = statuses.toList()

    init {
        if (script.isEmpty() || script.any { it !in 200..599 }) {
            throw SetupException("statuses", "`statuses` must be one or more HTTP statuses, from 200 to 599")
        }
    }

    private val seen = mutableListOf<Int?>()
    private var turn = 0
    private val api = Listener(::play)

    // On a port of its own, so that every path of the API is free.
    private val config = runCatching { Listener { 200 to document } }.onFailure { api.close() }.getOrThrow()

    /** The API's origin. Any path and method get the script's next status, with no body. */
    val url: String = api.origin

    /** Serves the document, unsigned. Its requests are not counted. */
    val configUrl: String = "${config.origin}/v1/config"

    /** The `x-tentativa` of each request so far, up to 100,000. Null is a request that Teto did not stamp. */
    val attempts: List<Int?> get() = synchronized(seen) { seen.toList() }

    /** Frees the ports and ends the connections. [attempts] can still be read. */
    override fun close() {
        api.close()
        config.close()
    }

    private fun play(headers: Headers): Pair<Int, String> = synchronized(seen) {
        if (seen.size < MOST_ATTEMPTS) seen += headers["x-tentativa"]?.toIntOrNull()
        val status = script[turn]
        turn = minOf(turn + 1, script.lastIndex)
        status to ""
    }
}

private const val MOST_ATTEMPTS = 100_000

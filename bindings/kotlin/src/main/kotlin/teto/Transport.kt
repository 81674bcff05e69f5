package teto

import okhttp3.Headers
import java.io.IOException

/** Makes one attempt with another HTTP stack, for [Teto.runBlocking]. It must keep to [Attempt.timeout]. */
fun interface Transport<T> {
    @Throws(IOException::class)
    fun send(attempt: Attempt): Reply<T>
}

/** A response from another HTTP stack. */
class Reply<out T>
@JvmOverloads
constructor(
    /** What the caller gets if this is the last response. Teto drops earlier ones, so it should hold no connection. */
    val value: T,
    val status: Int,
    /** For `Retry-After`, `Date` and `x-teto-revision`. */
    val headers: Headers = Headers.headersOf(),
    /** For a JSON error's advice, and the classifier. */
    val body: ByteArray = ByteArray(0),
    /** Whether a redirect was followed. What follows one proves nothing about the first request. */
    val redirected: Boolean = false,
)

/**
 * Thrown by another HTTP stack's attempt, to say what is known about its failure. After any other [IOException],
 * the request may have been processed.
 */
class AttemptException
@JvmOverloads
constructor(
    val kind: FailureKind,
    cause: Throwable? = null,
    /** A promise that no server took the request, which makes even a POST safe to send again. */
    val neverLeft: Boolean = false,
) : IOException(kind.name, cause)

/** The last response of a call through another HTTP stack, whatever its status. */
class Finished<out T>
@JvmOverloads
internal constructor(
    val value: T,
    val outcome: Outcome,
    /** Why the last attempt failed, if [value] is from an earlier one or is a substitute. */
    val failureCause: Throwable?,
    /** Whether a fallback gave [value]. The [outcome] is still that of the real call. */
    val isFallback: Boolean = false,
)

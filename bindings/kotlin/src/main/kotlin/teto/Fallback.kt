package teto

import okhttp3.Request
import java.io.IOException

/**
 * Gives a substitute for the result of a call on which Teto has given up. It runs at most once, after the last attempt
 * or the refusal, and never after a success, a cancellation or a final answer such as a 404. It may block.
 */
fun interface Fallback<out T> {
    /** Returns null to let the result stand. [request] is the app's own, less this fallback. */
    @Throws(IOException::class)
    fun substitute(request: Request, outcome: Outcome): T?
}

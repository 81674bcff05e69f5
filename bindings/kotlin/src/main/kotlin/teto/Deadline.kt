package teto

import teto.internal.ffi.deadlineAfter
import teto.internal.ffi.deadlineAnnounced
import teto.internal.ffi.deadlineRemainingMs
import teto.internal.loadingLibrary
import teto.internal.wholeMillis
import java.util.concurrent.TimeUnit
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds

/**
 * A moment by which calls must have ended, for [CallOptions.Builder.within]. It is not a length of time, so one
 * serves all the calls that a request causes.
 */
class Deadline private constructor(internal val steadyMillis: Long) {
    /** What is left, which is zero once it has passed. */
    val remaining: Duration get() = remainingMillis.milliseconds

    /** [remaining], for Java. */
    val remainingMillis: Long get() = deadlineRemainingMs(steadyMillis)

    override fun toString(): String = "Deadline(remaining=$remaining)"

    companion object {
        /**
         * When the client that sent this `x-teto` header stops waiting, or null if it does not say. Call it as the
         * request arrives.
         */
        @JvmStatic
        fun fromHeader(value: String?): Deadline? =
            value?.let { loadingLibrary { deadlineAnnounced(it) } }?.let(::Deadline)

        /** This long from now. */
        fun after(time: Duration): Deadline = Deadline(loadingLibrary { deadlineAfter(time.wholeMillis()) })

        @JvmStatic
        fun after(time: Long, unit: TimeUnit): Deadline = after(unit.toMillis(time).milliseconds)
    }
}

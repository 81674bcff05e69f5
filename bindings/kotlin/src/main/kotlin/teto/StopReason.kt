package teto

/** Why a call stopped. */
class StopReason internal constructor(name: String) : Named(name) {
    companion object {
        /** The caller gave up. */
        @JvmField val CANCELLED = StopReason("cancelled")

        /** The app's version is below `min_version`, or the server has retired it. */
        @JvmField val UPGRADE_REQUIRED = StopReason("upgrade_required")

        /** The status is under 400. */
        @JvmField val SUCCESS = StopReason("success")

        /** Sending it again would not help. */
        @JvmField val NOT_RETRYABLE = StopReason("not_retryable")

        /** The deadline cut an attempt short, or the next wait does not fit in it. */
        @JvmField val DEADLINE = StopReason("deadline")

        /** The request may have been processed, and nothing says that sending it twice is harmless. */
        @JvmField val UNSAFE_TO_RETRY = StopReason("unsafe_to_retry")

        /** The request's body is one-shot or duplex. */
        @JvmField val BODY_NOT_REPLAYABLE = StopReason("body_not_replayable")

        /** Every attempt that the policy allows was made. */
        @JvmField val ATTEMPTS_EXHAUSTED = StopReason("attempts_exhausted")

        /** A throttle or `retry_percent` forbade the retry. */
        @JvmField val THROTTLED = StopReason("throttled")

        /** The pool has spent its retry budget. */
        @JvmField val BUDGET_EXHAUSTED = StopReason("budget_exhausted")

        /** A throttle refused the call unsent. */
        @JvmField val SHED = StopReason("shed")

        /** It was refused unsent, as the repeat of a call that gave up a moment ago. */
        @JvmField val REPEATED = StopReason("repeated")

        /** The pool's breaker is open, or has all the probes that it allows. */
        @JvmField val CIRCUIT_OPEN = StopReason("circuit_open")

        /** The attempt's turn under the pool's rate limit would come after the deadline. */
        @JvmField val RATE_LIMITED = StopReason("rate_limited")

        /** The pool had no free slot, and none came free in time. */
        @JvmField val BULKHEAD_FULL = StopReason("bulkhead_full")
    }
}

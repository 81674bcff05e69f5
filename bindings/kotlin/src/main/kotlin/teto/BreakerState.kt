package teto

/** Whether a pool's circuit breaker lets attempts through. */
class BreakerState internal constructor(name: String) : Named(name) {
    companion object {
        /** Attempts go through. */
        @JvmField val CLOSED = BreakerState("closed")

        /** Attempts are refused. */
        @JvmField val OPEN = BreakerState("open")

        /** A few attempts go through, to find out whether the pool has recovered. */
        @JvmField val HALF_OPEN = BreakerState("half_open")
    }
}

package teto

/** What a [Classifier] makes of an attempt. */
class Verdict internal constructor(name: String) : Named(name) {
    companion object {
        /** It failed and may work next time. The limits, and the rules for POST and PATCH, still apply. */
        @JvmField val RETRY = Verdict("retry")

        /** This result is final. */
        @JvmField val STOP = Verdict("stop")
    }
}

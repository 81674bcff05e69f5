package teto

/** How much a call matters when load has to be shed. */
class Priority internal constructor(name: String) : Named(name) {
    companion object {
        /** Shed only by a throttle that names this priority. */
        @JvmField val CRITICAL = Priority("critical")

        /** The default. */
        @JvmField val NORMAL = Priority("normal")

        /** The first to give up, such as analytics or prefetching. */
        @JvmField val SHEDDABLE = Priority("sheddable")
    }
}

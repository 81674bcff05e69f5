package teto.internal

import okhttp3.Dispatcher

/**
 * An enqueued call keeps its place in the dispatcher while it waits for a retry, a slot, a turn or its fallback, and
 * five of those would hold up every call to their host. So the dispatcher's limits are raised by one for each wait.
 */
internal object DispatcherSlots {
    /** Each wait keeps a thread too. */
    private const val MOST_LENT = 256

    private val loans = HashMap<Dispatcher, Loan>()

    inline fun <T> lending(dispatcher: Dispatcher?, wait: () -> T): T {
        // A thread holds a slot just when OkHttp has named it after a call.
        if (dispatcher == null || !Thread.currentThread().name.startsWith("OkHttp ")) return wait()
        try {
            count(dispatcher, +1)
            return wait()
        } finally {
            count(dispatcher, -1)
        }
    }

    @Synchronized
    fun count(dispatcher: Dispatcher, change: Int) {
        val loan = loans.getOrPut(dispatcher, ::Loan)
        loan.waiting += change
        if (loan.waiting == 0) loans.remove(dispatcher)
        val lent = minOf(loan.waiting, MOST_LENT)
        dispatcher.maxRequests = loan.total.raise(dispatcher.maxRequests, lent)
        dispatcher.maxRequestsPerHost = loan.perHost.raise(dispatcher.maxRequestsPerHost, lent)
    }

    private class Loan {
        var waiting = 0
        val total = Limit()
        val perHost = Limit()
    }

    private class Limit {
        private var appsOwn = 0
        private var raised = 0

        fun raise(current: Int, by: Int): Int {
            // The app may set a new limit at any time.
            if (current != raised) appsOwn = current
            raised = appsOwn + minOf(by, Int.MAX_VALUE - appsOwn)
            return raised
        }
    }
}

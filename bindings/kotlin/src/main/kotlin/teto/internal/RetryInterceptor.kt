package teto.internal

import okhttp3.Dispatcher
import okhttp3.Interceptor
import okhttp3.OkHttpClient
import okhttp3.Response
import teto.Finished
import java.io.IOException

/** Runs each call of an `OkHttpClient` as the engine says. All its attempts belong to the app's own `Call`. */
internal class RetryInterceptor private constructor(
    private val core: Core,
    private val internals: CallInternals,
    private val assumedDispatcher: Dispatcher?,
) : Interceptor {
    override fun intercept(chain: Interceptor.Chain): Response {
        // An app may have copied this interceptor from one client into another that has its own.
        if (HopInterceptor.attempts.containsKey(chain.call())) return chain.proceed(chain.request())
        val run = Run<Unit>(core, chain.request(), sendsOwnBody = true)
        val sender = Sender(core, chain, internals)
        var isReturned = false
        try {
            val finished = drive(run, sender, chain)
            val response = checkNotNull(sender.last)
            val ending = Ending(finished.outcome, finished.failureCause)
            val tagged = response.request.newBuilder().tag(Ending::class.java, ending).build()
            return response.newBuilder().request(tagged).build().also { isReturned = true }
        } finally {
            if (!isReturned) sender.last?.close()
        }
    }

    /** Only an [IOException] may leave: anything else in an enqueued call ends an Android app. */
    private fun drive(run: Run<Unit>, sender: Sender, chain: Interceptor.Chain): Finished<Unit> {
        val call = chain.call()
        try {
            sender.stopIfCancelled()
            return run.drive(
                wait = { millis ->
                    val until = System.nanoTime() + millis * 1_000_000L
                    DispatcherSlots.lending(internals.dispatcher(call) ?: assumedDispatcher) {
                        sender.releaseLast()
                        core.background.sleepBlocking(until, run.seenWakes, call::isCanceled)
                    }
                    sender.stopIfCancelled()
                },
                send = { planned ->
                    sender.releaseLast()
                    run.signed(planned, core.hooks::sign, sender::send).also { sender.stopIfCancelled() }
                },
            )
        } catch (error: InterruptedException) {
            throw run.exception(interrupted(error))
        } catch (error: Throwable) {
            throw if (error is IOException && error !is OwnFailure) error else run.own(error)
        }
    }

    companion object {
        fun install(
            core: Core,
            builder: OkHttpClient.Builder,
            internals: CallInternals = CallInternals.OF_OKHTTP,
        ): OkHttpClient.Builder = builder.apply {
            interceptors().removeAll { it is RetryInterceptor }
            networkInterceptors().removeAll { it === HopInterceptor }
            addInterceptor(
                RetryInterceptor(core, internals, if (internals.knowsDispatchers) null else build().dispatcher),
            )
            // First, so that the app's network interceptors see responses and failures as they were.
            networkInterceptors().add(0, HopInterceptor)
        }
    }
}

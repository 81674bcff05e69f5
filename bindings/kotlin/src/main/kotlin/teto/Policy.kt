package teto

import teto.internal.jsonObject
import teto.internal.jsonString
import teto.internal.wholeMillis
import java.util.concurrent.TimeUnit
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds

/**
 * Limits on calls. What is not set keeps its default, or the value that an earlier layer gave it.
 *
 * A limit on load that is set here is a bound: the config document may tighten it and cannot loosen it.
 * Values are checked by [Teto.Builder.build].
 */
class Policy private constructor(internal val json: String) {
    override fun toString(): String = json

    class Builder {
        private val fields = mutableMapOf<String, String>()
        private val budget = mutableMapOf<String, String>()

        /** Attempts per call, the first included, so 1 means no retries. Default 4. */
        fun maxAttempts(attempts: Int): Builder = apply { fields["max_attempts"] = "$attempts" }

        /** The time for a whole call, with its attempts and waits. Default 20 s. */
        fun deadline(time: Duration): Builder = set("deadline_ms", time)

        fun deadline(time: Long, unit: TimeUnit): Builder = deadline(unit.toMillis(time).milliseconds)

        /** The time for one attempt, cut to what is left of the deadline. Default 10 s. */
        fun attemptTimeout(time: Duration): Builder = set("attempt_timeout_ms", time)

        fun attemptTimeout(time: Long, unit: TimeUnit): Builder = attemptTimeout(unit.toMillis(time).milliseconds)

        /** The time for a TCP connection to one address. Default 3 s. */
        fun connectTimeout(time: Duration): Builder = set("connect_timeout_ms", time)

        fun connectTimeout(time: Long, unit: TimeUnit): Builder = connectTimeout(unit.toMillis(time).milliseconds)

        /** The longest first wait, which doubles with each retry. Default 500 ms. */
        fun baseDelay(time: Duration): Builder = set("base_delay_ms", time)

        fun baseDelay(time: Long, unit: TimeUnit): Builder = baseDelay(unit.toMillis(time).milliseconds)

        /** Where the doubling stops. Default 8 s. */
        fun maxDelay(time: Duration): Builder = set("max_delay_ms", time)

        fun maxDelay(time: Long, unit: TimeUnit): Builder = maxDelay(unit.toMillis(time).milliseconds)

        /** Added to each jittered wait, and a floor under a server's hint. Default 0. */
        fun minDelay(time: Duration): Builder = set("min_delay_ms", time)

        fun minDelay(time: Long, unit: TimeUnit): Builder = minDelay(unit.toMillis(time).milliseconds)

        /** For how long a call identical to one that gave up counts as its next retry. Default 0, which is off. */
        fun repeatWindow(time: Duration): Builder = set("repeat_window_ms", time)

        fun repeatWindow(time: Long, unit: TimeUnit): Builder = repeatWindow(unit.toMillis(time).milliseconds)

        /** The chance, drawn once a call, that it may retry at all. Default 100. */
        fun retryPercent(percent: Double): Builder = apply { fields["retry_percent"] = number(percent) }

        /** Whether retries are paid from a budget. Default true. */
        fun budgetEnabled(enabled: Boolean): Builder = apply { budget["enabled"] = "$enabled" }

        /** The retries that a pool may make before it has earned any. Default 5. */
        fun budgetReserve(tokens: Int): Builder = apply { budget["reserve"] = "$tokens" }

        /** The share of a retry that each answer needing none earns. Default 0.2. */
        fun budgetRatio(ratio: Double): Builder = apply { budget["ratio"] = number(ratio) }

        /** Names the budget and the repeats that calls share. By default each origin has its own. */
        fun pool(name: String): Builder = apply { fields["pool"] = jsonString(name) }

        fun build(): Policy =
            Policy(jsonObject(if (budget.isEmpty()) fields else fields + ("budget" to jsonObject(budget))))

        private fun set(field: String, time: Duration) = apply { fields[field] = "${time.wholeMillis()}" }

        // JSON has no NaN. As text, it is refused by the name of its field.
        private fun number(value: Double) = if (value.isFinite()) "$value" else jsonString("$value")
    }

    companion object {
        /** A policy written with the config document's field names. An unknown field is an error. */
        @JvmStatic
        fun fromJson(json: String): Policy = Policy(json)
    }
}

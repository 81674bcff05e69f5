package teto.internal

import kotlin.time.Duration
import kotlin.time.Duration.Companion.days

private val CENTURY = (100 * 365).days

/** [Duration.INFINITE] becomes a time that the engine can hold. */
internal fun Duration.wholeMillis(): Long = coerceAtMost(CENTURY).inWholeMilliseconds

internal fun jsonString(text: String): String = text.asIterable().joinToString("", "\"", "\"") {
    if (it < ' ' || it == '"' || it == '\\') "\\u" + it.code.toString(16).padStart(4, '0') else "$it"
}

/** The values of [fields] are JSON already. */
internal fun jsonObject(fields: Map<String, String>): String =
    fields.entries.joinToString(",", "{", "}") { (name, json) -> "\"$name\":$json" }

/** This and its causes. The limit is for a chain that loops. */
internal fun Throwable.causes(): Sequence<Throwable> = generateSequence(this) { it.cause }.take(16)

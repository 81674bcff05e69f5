package teto.internal

internal fun jsonString(text: String): String = text.asIterable().joinToString("", "\"", "\"") {
    if (it < ' ' || it == '"' || it == '\\') "\\u" + it.code.toString(16).padStart(4, '0') else "$it"
}

/** The values of [fields] are JSON already. */
internal fun jsonObject(fields: Map<String, String>): String =
    fields.entries.joinToString(",", "{", "}") { (name, json) -> "\"$name\":$json" }

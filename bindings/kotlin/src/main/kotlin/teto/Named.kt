package teto

/**
 * One of a list of values that later releases add to. Unlike an enum, it makes every `when` have an `else`, so
 * a new value cannot crash code that was compiled before it.
 */
abstract class Named internal constructor(
    /** The name that every runtime uses, such as `attempts_exhausted`. */
    val name: String,
) {
    final override fun equals(other: Any?): Boolean =
        other is Named && other.javaClass == javaClass && other.name == name

    final override fun hashCode(): Int = name.hashCode()

    final override fun toString(): String = name
}

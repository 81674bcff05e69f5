package teto.internal

import okhttp3.Call
import okhttp3.Dispatcher
import okhttp3.OkHttpClient
import java.lang.reflect.Field

/**
 * The two things that OkHttp's API does not offer, read from the fields of its call. Each says when it is out of
 * reach, so that its user can do without. The keep rules name these fields.
 */
internal class CallInternals(className: String) {
    private val type = runCatching { Class.forName(className) }.getOrNull()
    private val client = field("client")
    private val exchange = field("exchange")

    // The first is in OkHttp 4, and the second in OkHttp 5.
    private val connecting = field("connectionToCancel") ?: field("plansToCancel")

    val knowsDispatchers: Boolean get() = client != null
    val knowsExchanges: Boolean get() = exchange != null

    fun dispatcher(call: Call): Dispatcher? = (read(client, call) as? OkHttpClient)?.dispatcher

    /** Does to the request in flight what `Call.cancel` would, and leaves the call fit for another attempt. */
    fun abortExchange(call: Call): Boolean = cancel(read(exchange, call))

    /** The same for a connection that is being made. */
    fun abortConnecting(call: Call): Boolean = cancel(read(connecting, call))

    /**
     * OkHttp loses a cancel that comes between two steps of connecting, such as TCP and TLS, and ignores a second.
     * The call would go on until its handshake ends.
     */
    fun repeatCancel(call: Call) {
        if (call.isCanceled()) abortConnecting(call)
    }

    private fun field(name: String): Field? =
        runCatching { type?.getDeclaredField(name)?.apply { isAccessible = true } }.getOrNull()

    private fun read(field: Field?, call: Call): Any? = runCatching { field?.get(call) }.getOrNull()

    private fun cancel(target: Any?): Boolean = when (target) {
        null -> false
        is Iterable<*> -> target.count(::cancel) > 0
        else -> runCatching { target.javaClass.getMethod("cancel").invoke(target) }.isSuccess
    }

    companion object {
        val OF_OKHTTP = CallInternals("okhttp3.internal.connection.RealCall")
    }
}

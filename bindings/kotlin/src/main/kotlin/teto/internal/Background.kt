package teto.internal

import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.mapNotNull
import kotlinx.coroutines.flow.update
import kotlinx.coroutines.runBlocking
import teto.SetupException
import teto.internal.ffi.Engine
import java.lang.ref.WeakReference

/** The threads that fetch the document and write the state, and the waits that a fetch ends. */
internal class Background(private val engine: Engine, private val hooks: Hooks, private val fetcher: ConfigFetcher) {
    private val wakes = MutableStateFlow(0L)
    val wakeups = Wakeups()

    @Volatile private var fetching: Thread? = null

    /** A client that is dropped unclosed ends its polling too, once [owner] has been collected. */
    fun startFetching(owner: WeakReference<*>) {
        fetching = loopingThread("teto-config") { fetchWhenDue(owner) }
        fetching?.start()
    }

    fun startStoring() = loopingThread("teto-store") { engine.awaitStore()?.onEach(hooks::emit) != null }.start()

    suspend fun refresh(): Long? = translating {
        engine.refresh().use { refresh -> dispatched { wakes.mapNotNull { refresh.result() }.first() }.revision }
    }

    fun refreshBlocking(): Long? {
        if (Thread.currentThread() === fetching) {
            throw SetupException("refresh", "`refresh` would wait for itself inside a fetch's events")
        }
        return runBlocking { refresh() }
    }

    fun flush() = engine.flush().forEach(hooks::emit)

    fun close() {
        engine.shutDown(wait = true)
        fetcher.close()
        wakeAll()
    }

    private fun fetchWhenDue(owner: WeakReference<*>): Boolean {
        val fetch = engine.awaitFetch() ?: return false
        if (owner.get() == null) {
            close()
        } else {
            hooks.emit(fetcher.fetch(fetch))
            wakeAll()
        }
        return true
    }

    private fun wakeAll() {
        wakes.update { it + 1 }
        wakeups.wakeAll()
    }
}

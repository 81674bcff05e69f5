package teto.internal

import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.runInterruptible
import kotlinx.coroutines.withTimeoutOrNull
import okhttp3.Request
import okio.Buffer
import teto.Attempt
import teto.AttemptException
import teto.Finished
import teto.Reply
import teto.Transport
import java.io.IOException

internal suspend fun <T> Core.runAttempts(request: Request, send: suspend (Attempt) -> Reply<T>): Finished<T> {
    val run = Run<T>(this, request, sendsOwnBody = false)
    try {
        return run.drive(
            wait = { millis -> background.sleep(millis, run.seenWakes) },
            send = { planned ->
                var handedOver = false
                withTimeoutOrNull(planned.timeoutMillis) {
                    run.signed(planned, sign = { runInterruptible(Dispatchers.IO) { hooks.sign(it) } }) { attempt ->
                        handedOver = true
                        tried { send(attempt) }
                    }
                } ?: timedOut(neverLeft = !handedOver)
            },
        )
    } catch (error: OwnFailure) {
        throw run.own(error)
    }
}

internal fun <T> Core.runAttemptsBlocking(request: Request, transport: Transport<T>): Finished<T> {
    val run = Run<T>(this, request, sendsOwnBody = false)
    try {
        return run.drive(
            wait = { millis ->
                background.sleepBlocking(System.nanoTime() + millis * 1_000_000L, run.seenWakes) { false }
            },
            send = { planned -> run.signed(planned, hooks::sign) { tried { transport.send(it) } } },
        )
    } catch (error: OwnFailure) {
        throw run.own(error)
    } catch (error: InterruptedException) {
        throw run.exception(interrupted(error))
    }
}

private inline fun <T> tried(send: () -> Reply<T>): Tried<T> = try {
    val reply = send()
    Answered(reply.value, Head(reply.status, reply.headers, Buffer().write(reply.body)), reply.redirected)
} catch (error: AttemptException) {
    Failed(error.kind, error, error.neverLeft)
} catch (error: IOException) {
    Failed(kindOf(error), error)
}

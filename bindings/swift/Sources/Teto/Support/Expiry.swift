import Foundation

/// The end of a wait or an attempt, on the engine's clock. Dispatch's own stops while the device sleeps, and its
/// wall clock can be set.
struct Expiry: Sendable {
    /// How long a sleep of the device can go unnoticed.
    private static let longestNap: TimeInterval = 1

    /// Zero once it has passed.
    let remaining: @Sendable () -> TimeInterval

    var hasPassed: Bool { remaining() <= 0 }

    /// Calls `ring` when it has passed. Cancel the timer, which holds itself until then.
    func timer(ring: @escaping @Sendable () -> Void) -> any DispatchSourceTimer {
        let timer = DispatchSource.makeTimerSource()
        let nap = { timer.schedule(deadline: .now() + min(remaining(), Self.longestNap)) }
        timer.setEventHandler { hasPassed ? ring() : nap() }
        nap()
        timer.resume()
        return timer
    }
}

extension Expiry {
    init(after time: TimeInterval) {
        let deadline = Deadline(after: time)
        self.init { deadline.remaining }
    }
}

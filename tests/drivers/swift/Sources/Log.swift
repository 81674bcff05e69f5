import Foundation

/// Collects the first values from any thread, in order.
final class Log<Entry: Sendable>: @unchecked Sendable {
    private let kept = 64
    private let lock = NSLock()
    private var entries: [Entry] = []

    var all: [Entry] { lock.withLock { entries } }

    func add(_ entry: Entry) {
        lock.withLock { if entries.count < kept { entries.append(entry) } }
    }
}

import Foundation

/// Collects values from any thread, in order.
final class Log<Entry: Sendable>: @unchecked Sendable {
    private let lock = NSLock()
    private var entries: [Entry] = []

    var all: [Entry] { lock.withLock { entries } }

    func add(_ entry: Entry) {
        lock.withLock { entries.append(entry) }
    }
}

import Foundation
internal import TetoFFI

/// The config document that a client holds.
public struct Status: Hashable, Sendable {
    /// A throttle that is in force for this install.
    public struct Throttle: Hashable, Sendable {
        public let id: String
        /// What it sets, by the config document's field names.
        public let limits: [String: String]
        /// The time until this install lets go of it.
        public let remaining: TimeInterval
    }

    /// The revision in force, if the document has one.
    public let revision: Int64?
    /// The time since a config host last confirmed the document.
    public let age: TimeInterval?
    /// Why the last fetch failed, if it did.
    public let lastError: String?
    public let throttles: [Throttle]
}

/// The policy that a call would get.
public struct Explanation: Hashable, Sendable, CustomStringConvertible {
    /// One policy value.
    public struct Setting: Hashable, Sendable {
        /// As in the config document, such as `max_attempts`.
        public let name: String
        public let value: String
        /// The layer that set it.
        public let source: String
    }

    /// The revision in force, if the document has one.
    public let revision: Int64?
    public let settings: [Setting]
    /// The whole, as a table.
    public let description: String
}

extension Status {
    init(_ status: TetoFFI.Status) {
        revision = status.revision
        age = status.ageMs.map(TimeInterval.init(milliseconds:))
        lastError = status.lastError
        throttles = status.throttles.map { throttle in
            let limits = Dictionary(throttle.limits.map { ($0.name, $0.value) }) { _, last in last }
            let remaining = TimeInterval(milliseconds: throttle.remainingMs)
            return Throttle(id: throttle.id, limits: limits, remaining: remaining)
        }
    }

    init(unreadable error: any Error) {
        self.init(revision: nil, age: nil, lastError: "\(error)", throttles: [])
    }
}

extension Explanation {
    init(_ explanation: TetoFFI.Explanation) {
        revision = explanation.revision
        settings = explanation.settings.map { Setting(name: $0.name, value: $0.value, source: $0.source) }
        description = explanation.text
    }
}

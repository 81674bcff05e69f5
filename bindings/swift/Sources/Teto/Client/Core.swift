import Foundation
internal import TetoFFI

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// What a client's calls and its background threads share.
final class Core: Sendable {
    let engine: Engine
    let fetchEnded = Signal()
    /// The engine needs no more of a body than this.
    let peekBytes: Int
    let classifier: (@Sendable (AttemptResult) -> Verdict?)?
    let sign: (@Sendable (Attempt) async throws -> URLRequest)?
    private let onEvent: (@Sendable (Event) -> Void)?
    private let lastCallID = Locked<Int64>(0)

    init(engine: Engine, _ configuration: TetoClient.Configuration) throws {
        self.engine = engine
        peekBytes = try Int(bodyLimits().peekBytes)
        classifier = configuration.classifier
        sign = configuration.sign
        onEvent = configuration.onEvent
    }

    func newCallID() -> Int64 {
        lastCallID.withLock { id in
            id &+= 1
            return id
        }
    }

    func deliver(_ event: TetoFFI.Event?) {
        if let event { onEvent?(Event(event)) }
    }
}

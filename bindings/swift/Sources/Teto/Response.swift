import Foundation

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// The last response that a call received, and how the call ended.
public struct Response<Body: Sendable>: Sendable {
    public let body: Body
    /// The status and the headers.
    public let http: HTTPURLResponse
    public let outcome: Outcome
    /// Why the last attempt got no response, if this one is from an earlier attempt.
    public let underlyingError: (any Error)?
}

/// A body as it arrives, in pieces of any size. It can be read once.
///
/// Releasing it, or cancelling the task that reads it, ends the download. A body that breaks throws a
/// `URLError` and is not retried.
public final class BodyStream: AsyncSequence, Sendable {
    public typealias Element = Data

    public struct AsyncIterator: AsyncIteratorProtocol {
        fileprivate let stream: BodyStream

        public mutating func next() async throws -> Data? {
            defer { withExtendedLifetime(stream) {} }
            return try await stream.exchange.nextPiece()
        }
    }

    private let exchange: Exchange

    init(_ exchange: Exchange) {
        self.exchange = exchange
    }

    deinit {
        exchange.abort(CancellationError())
    }

    public func makeAsyncIterator() -> AsyncIterator {
        AsyncIterator(stream: self)
    }
}

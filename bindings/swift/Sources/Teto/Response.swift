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
    /// Why the last attempt got no response, if this one is from an earlier attempt or a fallback.
    public let underlyingError: (any Error)?
    /// Whether this came from a ``Fallback``. The outcome is still the call's own.
    public internal(set) var isFallback = false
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
            switch stream.source {
            case .download(let exchange):
                return try await exchange.nextPiece()
            case .bytes(let unread):
                return unread.withLock { bytes in
                    defer { bytes = Data() }
                    return bytes.isEmpty ? nil : bytes
                }
            }
        }
    }

    private enum Source {
        case download(Exchange)
        case bytes(Locked<Data>)
    }

    private let source: Source

    init(_ exchange: Exchange) {
        source = .download(exchange)
    }

    init(bytes: Data) {
        source = .bytes(Locked(bytes))
    }

    deinit {
        if case .download(let exchange) = source { exchange.abort(CancellationError()) }
    }

    public func makeAsyncIterator() -> AsyncIterator {
        AsyncIterator(stream: self)
    }
}

import Foundation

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

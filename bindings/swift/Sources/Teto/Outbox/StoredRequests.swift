import Foundation
internal import TetoFFI

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

// Requests on their way into an outbox, and out of it.

extension Request {
    init(_ request: URLRequest, body: Data) {
        let headers = (request.allHTTPHeaderFields ?? [:]).flatMap { [$0.key, $0.value] }
        self.init(
            method: request.method, url: request.url?.absoluteString ?? "", headers: headers, body: body)
    }
}

extension URLRequest {
    init?(_ stored: Request) {
        guard !stored.url.isEmpty, let url = URL(string: stored.url) else { return nil }
        self.init(url: url)
        httpMethod = stored.method
        httpBody = stored.body.isEmpty ? nil : stored.body
        var texts = stored.headers.makeIterator()
        while let name = texts.next(), let value = texts.next() {
            addValue(value, forHTTPHeaderField: name)
        }
    }

    /// `roomFor` throws if a body of that many bytes is too long, and else says how long it may grow.
    func wholeBody(roomFor: @escaping @Sendable (Int) throws -> Int) async throws -> Data {
        let body = httpBody ?? Data()
        let room = try roomFor(body.count)
        guard httpBodyStream != nil else { return body }
        // A queue of its own, since a stream that stalls must hold up no other write.
        return try await DispatchQueue(label: "teto.outbox.body").runBlocking {
            try httpBodyStream?.readToEnd(room: room, roomFor) ?? Data()
        }
    }
}

extension InputStream {
    fileprivate func readToEnd(room: Int, _ roomFor: (Int) throws -> Int) throws -> Data {
        let unreadable = SetupError("httpBodyStream", "cannot be read from its start to its end")
        // One that has been read already would pass for a shorter body.
        guard streamStatus == .notOpen else { throw unreadable }
        open()
        defer { close() }
        var (bytes, piece, room) = (Data(), [UInt8](repeating: 0, count: 64 << 10), room)
        while true {
            let count = read(&piece, maxLength: piece.count)
            if count < 0 || streamStatus == .error { throw unreadable }
            if count == 0 { return bytes }
            bytes.append(piece, count: count)
            if bytes.count > room { room = try roomFor(bytes.count) }
        }
    }
}

import Foundation
internal import TetoFFI

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// Fetches the config document, subject to no policy, cache or cookie.
struct ConfigFetcher {
    enum Result {
        case answered(HTTPURLResponse, Data)
        case failed(String)
    }

    let engine: Engine
    /// The app's session for config fetches, if it gave one.
    let session: URLSession?

    func get(_ fetch: Fetch) async -> Result {
        guard let url = URL(string: fetch.url) else { return .failed("the config URL cannot be read") }
        var request = URLRequest(url: url, cachePolicy: .reloadIgnoringLocalCacheData)
        request.setValue(fetch.etag, forHTTPHeaderField: "If-None-Match")

        // A fleet that kept connections open between polls would fill the config host with idle sockets.
        let session = self.session ?? Self.bareSession()
        defer { if self.session == nil { session.finishTasksAndInvalidate() } }
        let transport = Transport(session, usesCookies: false)
        let exchange = Exchange(BodyBuffer(limit: Int(fetch.maxBytes))) { [engine] url, nth in
            do {
                return try engine.redirectRefusal(url: url?.absoluteString ?? "", nth: Int32(clamping: nth))
            } catch {
                return "the redirect cannot be checked"
            }
        }
        defer { exchange.abort(CancellationError()) }

        // An error's body is of no use, and a broken one must not cost us its `Retry-After`.
        let hasDocument = { (status: Int) in (200..<300).contains(status) }
        let deadline = Expiry(after: TimeInterval(milliseconds: Int64(fetch.timeoutMs)))
        let got: Received
        do {
            got = try await transport.send(request, as: exchange, until: deadline) { status, _ in
                hasDocument(status)
            }
        } catch {
            return .failed(error.localizedDescription)
        }
        if let http = got.http {
            if !hasDocument(http.statusCode) { return .answered(http, Data()) }
            // The engine says why a body over the limit is refused.
            if got.isWhole || got.body.count > fetch.maxBytes { return .answered(http, got.body) }
        }
        return .failed(got.error?.localizedDescription ?? "timed out")
    }

    private static func bareSession() -> URLSession {
        let configuration = URLSessionConfiguration.ephemeral
        configuration.urlCache = nil
        configuration.urlCredentialStorage = nil
        return URLSession(configuration: configuration)
    }
}

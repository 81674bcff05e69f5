import Foundation
import Teto
import XCTest

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

final class FallbackTests: XCTestCase {
    private let once = CallOptions(maxAttempts: 1)

    func testASubstituteCarriesTheRealOutcomeAndHoldsNoSlot() async throws {
        let api = try Server(.unavailable, .ok)
        let client = try makeClient { $0.policy.maxConcurrent = 1 }
        let response = try await client.data(from: api.url, options: once) { _ in
            Substitute(try await client.data(from: api.url).body, status: 203, headers: ["Age": "5"])
        }
        XCTAssertTrue(response.isFallback)
        XCTAssertEqual([response.body.text, response.http.value(forHTTPHeaderField: "age")], ["ok", "5"])
        XCTAssertEqual([response.http.statusCode, response.outcome.status], [203, 503])
    }

    func testItMayDeclineOrThrow() async throws {
        let (api, client) = (try Server(.unavailable), try makeClient())
        let declined = try await client.stream(for: URLRequest(url: api.url)) { _ in nil }
        let text = try await declined.body.text()
        XCTAssertEqual(text, "down")
        XCTAssertFalse(declined.isFallback)
        _ = try await thrown(Mistake.self) { try await client.data(from: api.url) { _ in throw Mistake() } }

        try api.play(.init(fault: "reset"))
        let error = try await thrown(CallError.self) { try await client.data(from: api.url) { _ in nil } }
        XCTAssertEqual(error.outcome.stop, .attemptsExhausted)
    }

    func testAStreamGetsTheSubstitutesBytes() async throws {
        let api = try Server(.unavailable)
        let response = try await makeClient().stream(for: URLRequest(url: api.url)) { _ in
            Substitute(Data("cached".utf8))
        }
        let text = try await response.body.text()
        XCTAssertEqual(text, "cached")
    }

    /// A stream's download ends when its body is released.
    func testTheBodyThatIsReplacedIsReleased() async throws {
        final class Body: Sendable {
            let released: Log<String>?
            init(_ released: Log<String>?) { self.released = released }
            deinit { released?.add("released") }
        }
        let (api, log) = (try Server(), Log<String>())
        let http = try XCTUnwrap(
            HTTPURLResponse(url: api.url, statusCode: 503, httpVersion: nil, headerFields: nil))
        let response = try await makeClient().run(URLRequest(url: api.url), options: once) { _ in
            Reply(Body(log), http: http, data: Data())
        } fallback: { _ in
            Substitute(Body(nil))
        }
        try await eventually { log.all == ["released"] }
        XCTAssertTrue(response.isFallback)
    }

    func testItHidesNoMistakeAndNoOtherCallsError() async throws {
        let (api, client) = (try Server(.init(fault: "reset")), try makeClient())
        let cached: Fallback<Data> = { _ in Substitute(Data()) }
        let mistake = try await thrown(CallError.self) {
            try await client.data(from: api.url, options: CallOptions(maxAttempts: 0), fallback: cached)
        }
        XCTAssertTrue(mistake.underlyingError is SetupError)

        let inner = try await thrown(CallError.self) { try await client.data(from: api.url) }
        let passedOn = try await thrown(CallError.self) {
            try await client.run(URLRequest(url: api.url), send: { _ in throw inner }, fallback: cached)
        }
        XCTAssertEqual(passedOn.outcome, inner.outcome)
    }
}

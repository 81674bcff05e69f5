import Foundation
import Teto
import TetoTesting
import XCTest

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

final class TestKitTests: XCTestCase {
    /// The other tests' `Server` is the one that every runtime shares, which has faults and headers.
    private typealias Kit = TetoTesting.Server

    private func status(of request: URLRequest) async throws -> Int {
        try await makeClient().data(for: request, options: CallOptions(bypass: true)).http.statusCode
    }

    /// A connection that has sent `text`.
    private func connection(to url: URL, sending text: String) throws -> FileHandle {
        #if canImport(Darwin)
        let descriptor = socket(AF_INET, SOCK_STREAM, 0)
        #else
        let descriptor = socket(AF_INET, Int32(SOCK_STREAM.rawValue), 0)
        #endif
        let handle = FileHandle(fileDescriptor: descriptor, closeOnDealloc: true)
        var address = sockaddr_in()
        address.sin_family = sa_family_t(AF_INET)
        address.sin_port = UInt16(try XCTUnwrap(url.port)).bigEndian
        address.sin_addr.s_addr = inet_addr("127.0.0.1")
        let result = withUnsafeBytes(of: address) {
            connect(descriptor, $0.bindMemory(to: sockaddr.self).baseAddress, socklen_t($0.count))
        }
        guard result == 0 else { throw URLError(.cannotConnectToHost) }
        try handle.write(contentsOf: Data(text.utf8))
        return handle
    }

    private func answer(from url: URL, to text: String) throws -> String {
        try connection(to: url, sending: text).readToEnd()?.text ?? ""
    }

    func testByDefaultEveryAttemptFailsAndTheDocumentChangesNothing() async throws {
        let server = try Kit()
        let client = try makeClient { $0.configURL = server.configURL }
        try await client.refresh()
        let response = try await client.data(from: server.url.appendingPathComponent("v1/config"))
        XCTAssertEqual(response.http.statusCode, 503)
        XCTAssertEqual(server.attempts, [0, 1, 2, 3])
    }

    func testTheLastStatusRepeatsAndACallRoundTetoShows() async throws {
        let script = [200, 204, 301, 304, 401, 404, 599]
        let server = try Kit(statuses: script)
        for wanted in script + [599] {
            let got = try await status(of: URLRequest(url: server.url))
            XCTAssertEqual(got, wanted)
        }
        XCTAssertEqual(server.attempts, Array(repeating: nil, count: 8))
    }

    func testALargeDocumentArrivesWhole() async throws {
        let server = try Kit(document: String(repeating: "é", count: 4 << 20))
        let response = try await makeClient().data(from: server.configURL)
        XCTAssertEqual(response.body.count, 8 << 20)
        XCTAssertTrue(try answer(from: server.configURL, to: "HEAD / HTTP/1.1\r\n\r\n").hasSuffix("\r\n\r\n"))
        XCTAssertEqual(server.attempts, [])
    }

    func testUploadsAreReadToTheirEnd() async throws {
        let (server, body) = (try Kit(statuses: [201]), String(repeating: "sale\n", count: 500_000))
        var chunked = URLRequest(url: server.url)
        (chunked.httpMethod, chunked.httpBodyStream) = ("PUT", InputStream(data: Data(body.utf8)))
        let statuses = try await [status(of: post(server.url, body)), status(of: chunked)]
        XCTAssertEqual(statuses, [201, 201])
        let head = "PUT / HTTP/1.1\r\nX-Tentativa:  7 \r\nTransfer-Encoding: chunked\r\n\r\n"
        let answer = try answer(from: server.url, to: head + "2;x\r\n\r\n\r\n0\r\nsum: 1\r\n\r\n")
        XCTAssertTrue(answer.hasPrefix("HTTP/1.1 201"), answer)
        XCTAssertEqual(server.attempts, [nil, nil, 7])
    }

    func testMoreCallsThanItHasThreadsAreAllCounted() async throws {
        let server = try Kit(statuses: [200])
        let waiting = try (0..<70).map { _ in try connection(to: server.url, sending: "GET / HTTP/1.1\r\n") }
        for handle in waiting { try handle.write(contentsOf: Data("\r\n".utf8)) }
        for handle in waiting { XCTAssertEqual(try handle.readToEnd()?.text.prefix(12), "HTTP/1.1 200") }
        XCTAssertEqual(server.attempts.count, 70)
    }

    func testWhatIsNotHTTPGetsA400() throws {
        let server = try Kit()
        let endless = String(repeating: "x", count: (64 << 10) + 1)
        for text in ["hello\r\n", "GET / HTTP/1.1\r\nno colon\r\n", endless] {
            XCTAssertEqual(try answer(from: server.url, to: text).prefix(12), "HTTP/1.1 400")
        }
        XCTAssertEqual(server.attempts, [])
        for field in ["Content-Length: -1\r\n", "Transfer-Encoding: chunked\r\n\r\nfffffffffffffffff"] {
            let text = "PUT / HTTP/1.1\r\n\(field)\r\n"
            XCTAssertEqual(try answer(from: server.url, to: text).prefix(12), "HTTP/1.1 400")
        }
    }

    func testAMistakenScriptIsNamed() async throws {
        for (statuses, words) in [([], "empty"), ([503, 199], "199"), ([600], "600")] {
            let error = try await thrown(ServerError.self) { try Kit(statuses: statuses) }
            XCTAssertTrue("\(error)".contains("statuses") && error.localizedDescription.contains(words))
        }
    }

    func testClosingOrReleasingItEndsAStalledUploadAndFreesItsPorts() async throws {
        for closes in [true, false] {
            var server: Kit? = try Kit()
            let (url, configURL) = try XCTUnwrap(server.map { ($0.url, $0.configURL) })
            let stalled = try connection(to: url, sending: "PUT / HTTP/1.1\r\nContent-Length: 9\r\n\r\n")
            try await eventually { server?.attempts == [nil] }
            if closes { server?.close() } else { server = nil }
            XCTAssertNil(try stalled.readToEnd())
            XCTAssertThrowsError(try connection(to: url, sending: ""))
            XCTAssertThrowsError(try connection(to: configURL, sending: ""))
            XCTAssertEqual(server?.attempts, closes ? [nil] : nil)
        }
    }
}

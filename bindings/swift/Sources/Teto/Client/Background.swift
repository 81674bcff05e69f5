import Foundation
internal import TetoFFI

/// Config fetches and state writes. The engine's loops block, so each has a thread of its own.
final class Background: Sendable {
    private struct State {
        var isStopped = false
        var fetch: Task<Void, Never>?
    }

    private let core: Core
    private let state = Locked(State())
    private let flushes = DispatchQueue(label: "teto.flush")

    init(_ core: Core, _ configuration: TetoClient.Configuration) throws {
        self.core = core
        try core.engine.restore().forEach(core.deliver)
        if configuration.configURL != nil {
            let fetcher = ConfigFetcher(engine: core.engine, session: configuration.configSession)
            Self.loop("teto.config") { try self.fetchOnce(with: fetcher) }
        }
        if configuration.stateDirectory != nil {
            Self.loop("teto.store") { try core.engine.awaitStore()?.forEach(core.deliver) != nil }
        }
    }

    func flush() async {
        await flushes.runBlocking { [core] in try? core.engine.flush().forEach(core.deliver) }
    }

    func stop() {
        try? core.engine.shutDown(wait: false)
        let fetch = state.withLock { state in
            state.isStopped = true
            return state.fetch
        }
        fetch?.cancel()
        core.announceEndOfFetch()
    }

    func close() async {
        stop()
        await DispatchQueue(label: "teto.close").runBlocking { [core] in try? core.engine.shutDown(wait: true)
        }
    }

    /// Returns false once the client is closed.
    private func fetchOnce(with fetcher: ConfigFetcher) throws -> Bool {
        guard let fetch = try core.engine.awaitFetch() else { return false }
        defer { core.announceEndOfFetch() }
        let event =
            switch waitFor({ await fetcher.get(fetch) }) {
            case .answered(let http, let body):
                try core.engine.fetched(
                    status: Int32(clamping: http.statusCode), headers: http.headerLines, body: body)
            case .failed(let cause):
                try core.engine.fetchFailed(cause: cause)
            }
        if !state.withLock({ $0.isStopped }) { core.deliver(event) }
        return true
    }

    private func waitFor(_ fetch: @escaping @Sendable () async -> ConfigFetcher.Result)
        -> ConfigFetcher.Result
    {
        let result = Locked(ConfigFetcher.Result.failed("the client is closed"))
        let done = DispatchSemaphore(value: 0)
        // In a storm the app's tasks are at their busiest, just when the switch has to get through.
        let task = Task(priority: .high) {
            let fetched = await fetch()
            if !Task.isCancelled { result.withLock { $0 = fetched } }
            done.signal()
        }
        let isStopped = state.withLock { state in
            state.fetch = task
            return state.isStopped
        }
        if isStopped { task.cancel() }
        done.wait()
        return result.withLock { $0 }
    }

    /// Repeats `turn` on a new thread until it returns false.
    private static func loop(_ name: String, turn: @escaping @Sendable () throws -> Bool) {
        let thread = Thread {
            while true {
                #if canImport(ObjectiveC)
                let goesOn = try? autoreleasepool(invoking: turn)
                #else
                let goesOn = try? turn()
                #endif
                if goesOn == false { return }
                // The engine throws only for a fault of its own, which must neither end polling nor spin.
                if goesOn == nil { Thread.sleep(forTimeInterval: 1) }
            }
        }
        thread.name = name
        thread.start()
    }
}

extension DispatchQueue {
    /// Keeps blocking work off the cooperative pool.
    fileprivate func runBlocking(_ work: @escaping @Sendable () -> Void) async {
        await withCheckedContinuation { (continuation: CheckedContinuation<Void, Never>) in
            self.async {
                work()
                continuation.resume()
            }
        }
    }
}

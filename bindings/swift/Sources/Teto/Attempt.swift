import Foundation

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// One attempt that is about to be made.
public struct Attempt: Sendable {
    /// Its number, from 0.
    public let number: Int
    /// The caller's request, with Teto's headers.
    public internal(set) var request: URLRequest
    /// The time allowed for connecting, for a stack that can tell.
    public let connectTimeout: TimeInterval
    let deadline: DispatchTime

    /// The time that the attempt has left.
    public var timeout: TimeInterval {
        max(0, (Double(deadline.uptimeNanoseconds) - Double(DispatchTime.now().uptimeNanoseconds)) / 1e9)
    }
}

/// A response that another HTTP stack got for an attempt.
public struct Reply<Body: Sendable>: Sendable {
    let body: Body
    let http: HTTPURLResponse
    let data: Data
    var redirected: Bool

    /// - Parameters:
    ///   - body: What the call returns as ``Response/body``, if this is its last response.
    ///   - http: The status and the headers.
    ///   - data: The bytes of the body, or an error's first 64 KiB, which may say whether and when to retry.
    ///   - redirected: Whether a redirect was followed, or may have been. That is assumed if `http` has
    ///     another URL than the request.
    public init(_ body: Body, http: HTTPURLResponse, data: Data, redirected: Bool = false) {
        self.body = body
        self.http = http
        self.data = data
        self.redirected = redirected
    }
}

/// What another HTTP stack throws for an attempt that got no whole response.
public struct AttemptFailure: Error {
    let kind: FailureKind
    var neverLeft: Bool
    let underlyingError: (any Error)?
    var redirected = false
    /// What arrived before the body failed.
    var partial: Reply<Void>?

    /// - Parameters:
    ///   - kind: What went wrong.
    ///   - neverLeft: Promises that no server took the request, not even to redirect it, which makes a POST
    ///     safe to send again.
    ///   - underlyingError: Passed on to the caller as it is.
    public init(_ kind: FailureKind, neverLeft: Bool = false, underlyingError: (any Error)? = nil) {
        self.kind = kind
        self.neverLeft = neverLeft
        self.underlyingError = underlyingError
    }
}

/// What a classifier is shown of an attempt.
public struct AttemptResult: Sendable {
    /// The caller's request.
    public let request: URLRequest
    /// As in ``CallOptions/operation``.
    public let operation: String?
    /// The status and the headers, if they arrived.
    public let http: HTTPURLResponse?
    /// As much of the body as was read. In a streamed call that is only the start of an error.
    public let body: Data
    /// What went wrong, if no whole response arrived.
    public let failure: FailureKind?
}

/// What a classifier makes of an attempt.
public struct Verdict: Hashable, Sendable {
    /// It failed and may work next time. The limits, and the rules for POST and PATCH, still apply.
    public static let retry = Self(retries: true)
    /// This result is final.
    public static let stop = Self(retries: false)

    let retries: Bool
}

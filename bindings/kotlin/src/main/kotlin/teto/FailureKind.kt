package teto

/** Why an attempt got no whole response. */
class FailureKind internal constructor(name: String) : Named(name) {
    companion object {
        /** It ran out of time. */
        @JvmField val TIMEOUT = FailureKind("timeout")

        /** A name lookup, a connection or a body failed. */
        @JvmField val NETWORK = FailureKind("network")

        /** The device has no network. The retry costs no budget. */
        @JvmField val OFFLINE = FailureKind("offline")

        /** The server did not take the request on that connection. The retry costs no budget. */
        @JvmField val CONNECTION_RETIRED = FailureKind("connection_retired")

        /** One side did not trust the other's certificate. Not retried. */
        @JvmField val CERTIFICATE = FailureKind("certificate")

        /** The request cannot be sent as it is. Not retried. */
        @JvmField val INVALID_REQUEST = FailureKind("invalid_request")

        /** The response is over the size limit for whole bodies. Not retried. */
        @JvmField val TOO_LARGE = FailureKind("too_large")
    }
}

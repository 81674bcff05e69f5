// swift-tools-version: 6.0

import Foundation
import PackageDescription

func has(_ path: String) -> Bool {
    FileManager.default.fileExists(atPath: "\(Context.packageDirectory)/\(path)")
}

// `cargo xtask package ios` adds the XCFramework, and `cargo xtask package swift` one machine's library.
// A pkg-config file is the only way to name that library's folder without `unsafeFlags`.
let engine: Target =
    has("CTetoFFI.xcframework")
    ? .binaryTarget(name: "CTetoFFI", path: "CTetoFFI.xcframework")
    : .systemLibrary(name: "CTetoFFI", pkgConfig: "\(Context.packageDirectory)/Sources/CTetoFFI/teto_ffi.pc")

let package = Package(
    name: "Teto",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [.library(name: "Teto", targets: ["Teto"])],
    targets: [
        engine,
        .target(name: "TetoFFI", dependencies: ["CTetoFFI"]),
        .target(name: "Teto", dependencies: ["TetoFFI"], resources: [.copy("PrivacyInfo.xcprivacy")]),
    ],
    swiftLanguageModes: [.v6]
)

if has("Tests") {
    package.targets.append(.testTarget(name: "TetoTests", dependencies: ["Teto"]))
}

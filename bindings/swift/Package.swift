// swift-tools-version: 6.0

import Foundation
import PackageDescription

func has(_ path: String) -> Bool {
    FileManager.default.fileExists(atPath: "\(Context.packageDirectory)/\(path)")
}

/// `cargo xtask package ios` adds the XCFramework, and `cargo xtask package swift` one machine's library.
func engine() -> Target {
    if has("CTetoFFI.xcframework") { return .binaryTarget(name: "CTetoFFI", path: "CTetoFFI.xcframework") }
    // A pkg-config file can name the library's folder without `unsafeFlags`. SwiftPM splits its path at spaces.
    let file = "\(Context.packageDirectory)/Sources/CTetoFFI/teto_ffi.pc"
    if file.contains(" ") { fatalError("Move Teto to a path with no spaces, or use its XCFramework form.") }
    return .systemLibrary(name: "CTetoFFI", pkgConfig: file)
}

let package = Package(
    name: "Teto",
    platforms: [.iOS(.v15), .macOS(.v12)],
    products: [.library(name: "Teto", targets: ["Teto"])],
    targets: [
        engine(),
        .target(name: "TetoFFI", dependencies: ["CTetoFFI"]),
        .target(name: "Teto", dependencies: ["TetoFFI"], resources: [.copy("PrivacyInfo.xcprivacy")]),
    ],
    swiftLanguageModes: [.v6]
)

if has("Tests") {
    package.targets.append(.testTarget(name: "TetoTests", dependencies: ["Teto"]))
}

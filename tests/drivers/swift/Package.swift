// swift-tools-version: 6.0

import PackageDescription

let package = Package(
    name: "teto-driver",
    platforms: [.macOS(.v12)],
    dependencies: [.package(path: "../../../dist/Teto")],
    targets: [.executableTarget(name: "teto-driver", dependencies: ["Teto"], path: "Sources")]
)

import Foundation

/// A policy on its way to the engine, which is the one to say what is wrong with it.
enum JSON: Sendable, Codable {
    case null
    case flag(Bool)
    case number(Double)
    case text(String)
    case list([JSON])
    case object([String: JSON])

    init(from decoder: any Decoder) throws {
        let value = try decoder.singleValueContainer()
        if value.decodeNil() {
            self = .null
        } else if let flag = try? value.decode(Bool.self) {
            self = .flag(flag)
        } else if let number = try? value.decode(Double.self) {
            self = .number(number)
        } else if let text = try? value.decode(String.self) {
            self = .text(text)
        } else if let list = try? value.decode([JSON].self) {
            self = .list(list)
        } else {
            self = .object(try value.decode([String: JSON].self))
        }
    }

    func encode(to encoder: any Encoder) throws {
        var value = encoder.singleValueContainer()
        switch self {
        case .null: try value.encodeNil()
        case .flag(let flag): try value.encode(flag)
        // As text, so that the engine names the field.
        case .number(let number) where !number.isFinite: try value.encode("\(number)")
        case .number(let number): try value.encode(number)
        case .text(let text): try value.encode(text)
        case .list(let list): try value.encode(list)
        case .object(let fields): try value.encode(fields)
        }
    }

    func encoded() throws -> String {
        String(decoding: try JSONEncoder().encode(self), as: UTF8.self)
    }

    /// Objects merge field by field. Otherwise `other` wins, unless it is an object with no fields.
    func merging(_ other: JSON) -> JSON {
        switch (self, other) {
        case (.object(let own), .object(let others)): .object(own.merging(others) { $0.merging($1) })
        case (_, .object(let others)) where others.isEmpty: self
        default: other
        }
    }
}

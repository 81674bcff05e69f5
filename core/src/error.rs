use std::fmt::Display;

/// A mistake in how the app set Teto up or described a call. It names the field at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
pub struct SetupError {
    field: String,
    problem: String,
}

impl SetupError {
    pub(crate) fn new(field: &str, problem: impl Display) -> Self {
        Self { field: field.to_owned(), problem: problem.to_string() }
    }

    /// The field at fault, such as `policy.max_attempts`.
    pub fn field(&self) -> &str {
        &self.field
    }
}

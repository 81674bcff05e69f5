/// A mistake in how the app set Teto up or described a call. It names the field at fault.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
pub struct SetupError {
    field: String,
    problem: String,
}

impl SetupError {
    pub(crate) fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The field at fault, such as `policy.max_attempts`.
    pub fn field(&self) -> &str {
        &self.field
    }
}

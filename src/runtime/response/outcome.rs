//! [`RunOutcome`]: the one-word summary of a hook run or of a whole call.

use crate::protocol::Decision;

/// The most significant effect of a run. Its lower-case name appears in the run log and in JSON output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum RunOutcome {
    Allow,
    /// The hook neither granted nor refused a permission request. Only the run log has this outcome.
    Abstain,
    /// The hook's rewrite or grant was not applied. Only the run log has this outcome.
    Overridden,
    Context,
    Grant,
    Rewrite,
    Failure,
    Ask,
    Deny,
    Block,
}

impl RunOutcome {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    pub fn is_blocking(self) -> bool {
        matches!(self, Self::Ask | Self::Deny | Self::Block)
    }
}

impl From<Decision> for RunOutcome {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => Self::Allow,
            Decision::Ask => Self::Ask,
            Decision::Deny => Self::Deny,
            Decision::Block => Self::Block,
        }
    }
}

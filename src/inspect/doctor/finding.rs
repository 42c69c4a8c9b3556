//! The result type of doctor's checks.

use serde::Serialize;

use crate::agents::AgentSpec;
use crate::base::Error;
use crate::inspect::approval::PendingApproval;
use crate::model::Hook;
use crate::protocol::{Event, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Something is broken.
    Error,
    /// A hook will not run as configured.
    Warning,
    /// Informational. The reported state may be intentional.
    Note,
}

/// The category of a finding. A variant's name in kebab case is its documented `code`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::EnumIter, strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    NoCommand,
    NoScript,
    MissingScript,
    EscapingScript,
    MissingInterpreter,
    BrokenPython,
    CrlfScript,
    NotExecutable,
    MissingCwd,
    Matcher,
    IgnoredKey,
    ImportedHook,
    BrokenPolicy,
    DoubtfulPolicy,
    UnapprovedCommand,
    BrokenApprovals,

    BrokenFile,
    BrokenTable,
    MissingExtension,
    Unreviewed,
    Pending,
    EditedByHand,
    SpecifyEntries,
    Interrupted,
    UnknownAgent,
    StaleOverride,
    BrokenSetting,
    UnreadSettings,
    TestMode,
    GitIgnored,
    TrackedLocal,
    LauncherMode,
    MissingEntry,
    StaleCommands,
    EventsOff,

    MissingProgram,
    TransientProgram,
    OutdatedProgram,
    ReplacedPath,

    FileDropped,
    AgentSwitch,
    Untrusted,
    Unapproved,
    UnknownVersion,
    Nested,
    Subfolder,
    Worktree,
}

impl FindingKind {
    pub fn code(self) -> &'static str {
        self.into()
    }

    /// Returns whether `hookboard --apply` is sufficient to fix a finding of this kind.
    pub fn is_fixed_by_apply(self) -> bool {
        matches!(
            self,
            Self::BrokenTable
                | Self::Unreviewed
                | Self::Pending
                | Self::EditedByHand
                | Self::SpecifyEntries
                | Self::Interrupted
        )
    }

    /// Returns whether findings of this kind always concern the local machine.
    fn is_machine_specific(self) -> bool {
        matches!(
            self,
            Self::MissingInterpreter
                | Self::BrokenPython
                | Self::BrokenSetting
                | Self::MissingEntry
                | Self::MissingProgram
                | Self::TransientProgram
                | Self::OutdatedProgram
                | Self::ReplacedPath
                | Self::Untrusted
                | Self::Unapproved
                | Self::UnapprovedCommand
                | Self::BrokenApprovals
                | Self::UnknownVersion
                | Self::Subfolder
                | Self::Worktree
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(rename = "code")]
    kind: FindingKind,
    pub agent: Option<&'static str>,
    /// The ID of the affected hook, if any.
    #[serde(rename = "handler")]
    pub hook_id: Option<String>,
    pub file: Option<String>,
    pub line: Option<usize>,
    pub cause: String,
    pub fix: String,
    personal: bool,
    /// The affected events. Empty means all events.
    #[serde(skip)]
    pub events: Vec<Event>,
    /// The command that awaits approval, if the finding is about one.
    #[serde(skip)]
    pub approval: Option<Box<PendingApproval>>,
    /// Whether the finding is only advisory: it does not imply that a managed hook fails to run.
    #[serde(skip)]
    is_advisory: bool,
}

impl Finding {
    pub fn new(
        severity: Severity,
        kind: FindingKind,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self {
            severity,
            kind,
            agent: None,
            hook_id: None,
            file: None,
            line: None,
            cause: cause.into(),
            fix: fix.into(),
            personal: kind.is_machine_specific(),
            events: Vec::new(),
            approval: None,
            is_advisory: false,
        }
    }

    pub fn from_error(severity: Severity, kind: FindingKind, error: &Error) -> Self {
        let fix = error.hint.as_deref().unwrap_or("correct the file");
        Self {
            file: error.file.clone(),
            line: error.line,
            ..Self::new(severity, kind, &error.cause, fix)
        }
    }

    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// Returns whether the finding concerns the local machine or personal hooks rather than the repository.
    pub fn is_personal(&self) -> bool {
        self.personal
    }

    /// Marks the finding as personal if `is_personal`. Used for kinds that can also concern the repository.
    pub fn mark_personal_if(mut self, is_personal: bool) -> Self {
        self.personal |= is_personal;
        self
    }

    pub(super) fn mark_advisory_if(mut self, is_advisory: bool) -> Self {
        self.is_advisory |= is_advisory;
        self
    }

    /// Returns whether the finding prevents a hook from running on any machine with the same files.
    pub(super) fn prevents_hook_execution(&self) -> bool {
        self.is_error_or_warning() && !self.is_advisory && !self.kind.is_machine_specific()
    }

    pub fn with_events(mut self, events: Vec<Event>) -> Self {
        self.events = events;
        self
    }

    pub fn is_error_or_warning(&self) -> bool {
        self.severity < Severity::Note
    }

    pub fn with_agent(mut self, agent: &AgentSpec) -> Self {
        self.agent = Some(agent.key);
        self
    }

    pub fn with_hook(mut self, hook: &Hook) -> Self {
        self.hook_id = Some(hook.id.clone());
        self.mark_personal_if(hook.scope != Scope::Project)
    }

    pub fn with_file(mut self, file: impl Into<String>) -> Self {
        self.file = Some(file.into());
        self
    }

    /// Returns `file:line`, or only the file if there is no line. Returns `None` if there is no file.
    pub fn format_location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(match self.line {
            Some(line) => format!("{file}:{line}"),
            None => file.clone(),
        })
    }
}

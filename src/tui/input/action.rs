//! User actions and keyboard focus.

use crate::tui::state::app::Tab;
use crate::tui::widgets::scroll::Motion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UiAction {
    Move(Motion),
    Left,
    Right,
    ShowTab(Tab),
    NextPane,
    ScrollPane(isize),
    Filter,
    ToggleFold,
    FoldAll,
    Back,

    Toggle,
    MuteLocally,
    ToggleSharing,
    Add,
    NewHook,
    Edit,
    Reset,
    Remove,
    UpdatePackages,
    Undo,
    Redo,
    Apply,
    Approve,
    Teardown,

    ViewSources,
    OpenTrial,
    SaveTest,
    ShowReplay,
    OpenFile,

    PreviousFile,
    NextFile,
    FullScreen,
    SideBySide,
    WholeLines,
    Search,
    NextMatch,
    PreviousMatch,
    FoldRuntime,

    Accept,
    KeepGoing,
    Next,
    Previous,
    RawJson,

    Reload,
    Help,
    Quit,
    Interrupt,
    Suspend,
}

/// The part of the UI that receives key events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumIter)]
pub enum Focus {
    Events,
    Overrides,
    Activity,
    Doctor,
    /// The main pane, which shows the diff or the preview.
    Pane,
    Confirm,
    /// The confirmation dialog, when the plan has errors.
    ConfirmBlocked,
    /// The full-screen diff of a write that is awaiting confirmation.
    ConfirmDiff,
    Approval,
    Page,
    WriteReport,
    Help,
    Quit,
    Form,
    Picker,
    Trial,
    Filter,
    Search,
    Waiting,
}

impl Focus {
    /// Returns whether character keys insert text instead of triggering actions.
    pub fn accepts_text(self) -> bool {
        matches!(
            self,
            Self::Form | Self::Picker | Self::Trial | Self::Filter | Self::Search
        )
    }

    /// Returns whether a key bound in the underlying view closes the dialog and then runs its action.
    pub fn forwards_keys(self) -> bool {
        matches!(self, Self::WriteReport | Self::Help)
    }
}

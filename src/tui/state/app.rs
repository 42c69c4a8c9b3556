//! The top-level state of the UI.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::inspect::approval::PendingApproval;
use hookboard::inspect::replay::ReplayReport;
use hookboard::plan::PlanGoal;
use hookboard::runtime::log::LogLine;
use hookboard::staging::Change;

use ratatui::layout::Rect;

use super::activity::ActivityLog;
use super::changeset::Changeset;
use super::grid_position::GridItem;
use super::picker::Picker;
use super::preview::Preview;
use super::rows;
use super::trial::TrialDialog;
use super::workspace::Workspace;
use crate::tui::form::Form;
use crate::tui::input::ClickTarget;
use crate::tui::input::action::Focus;
use crate::tui::input::help::HelpMenu;
use crate::tui::jobs::BackgroundJob;
use crate::tui::jobs::fetch::{FetchRequest, FetchResult};
use crate::tui::jobs::polling::BackgroundTasks;
use crate::tui::update::write::{Confirmation, ScopeWriteResult, WriteReport};
use crate::tui::widgets::scroll::{ListCursor, Pager};
use crate::tui::widgets::tree::FoldableTree;

/// A plan that completes within this time is drawn in the same frame as the key press, so small
/// projects do not flicker.
const PLAN_WAIT_TIMEOUT: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tab {
    Events,
    Overrides,
    Activity,
    Doctor,
}

/// A side effect that the event loop must perform because it needs the terminal.
#[derive(Debug, PartialEq, Eq)]
pub enum TerminalEffect {
    Quit,
    Suspend,
    Repaint,
    OpenEditor { path: PathBuf, line: Option<usize> },
    FetchOverSsh(FetchRequest),
}

pub enum Dialog {
    Page(PageContent, Pager),
    Help(HelpMenu),
    Confirm(Box<Confirmation>),
    Form(Form),
    Picker(Picker),
    Trial(Box<TrialDialog>),
    Fetching(Option<Picker>, BackgroundJob<Result<FetchResult>>),
    Writing(PlanGoal, BackgroundJob<Vec<ScopeWriteResult>>),
    Quit,
}

/// The content of a dialog that shows scrollable text.
pub enum PageContent {
    Sources(Preview),
    /// The commands that accepting the dialog approves.
    Approval(Vec<PendingApproval>),
    Error(Error),
    Run(Box<LogLine>),
    /// The past calls that the rules under review match.
    Replay {
        report: Arc<ReplayReport>,
        /// The dialog to return to.
        previous_dialog: Option<Box<Dialog>>,
    },
    WriteReport(WriteReport),
    Updates {
        summary: &'static str,
        notices: Vec<String>,
        errors: Vec<Error>,
    },
}

/// A status line above the footer. It is cleared by the next key press or after a timeout.
pub enum StatusMessage {
    Success(String),
    Failure(Error),
}

pub struct App {
    pub workspace: Workspace,
    pub tab: Tab,
    pub events_tree: FoldableTree,
    /// The selected column in the Events tab. `None` selects the whole row.
    pub selected_agent: Option<&'static AgentSpec>,
    pub overrides_tree: FoldableTree,
    pub activity: ActivityLog,
    pub finding_cursor: ListCursor,
    pub changeset: Changeset,
    pub preview: Preview,
    pub is_pane_focused: bool,
    pub is_full_screen: bool,
    pub is_side_by_side: bool,
    pub shows_whole_lines: bool,
    /// Whether key input goes to the list filter or the diff search.
    pub is_typing: bool,
    pub dialog: Option<Dialog>,
    pub message: Option<(StatusMessage, Instant)>,
    pub has_color: bool,
    /// The clickable areas of the last frame. Later entries take precedence.
    pub click_targets: Vec<(Rect, ClickTarget)>,
    /// The last clicked target. A key press clears it.
    pub last_click: Option<ClickTarget>,
    /// Indices of the scopes that the last write changed. Undo applies to these.
    pub last_written_scopes: Vec<usize>,
    /// Whether the last write was a teardown, in which case unapplied hooks are intentional.
    pub is_torn_down: bool,
    pub background: BackgroundTasks,
}

impl App {
    pub fn new(
        workspace: Workspace,
        agent: Option<&'static AgentSpec>,
        has_color: bool,
    ) -> Result<Self> {
        if let Some(agent) = agent
            && !workspace.columns.contains(&agent)
        {
            workspace
                .primary_scope()
                .project()
                .require_installed_agent(agent.key)?;
        }
        let mut app = Self {
            tab: Tab::Events,
            events_tree: FoldableTree::default(),
            selected_agent: agent,
            overrides_tree: FoldableTree::default(),
            activity: ActivityLog::new(&workspace),
            finding_cursor: ListCursor::default(),
            changeset: Changeset::default(),
            preview: Preview::default(),
            is_pane_focused: false,
            is_full_screen: false,
            is_side_by_side: false,
            shows_whole_lines: false,
            is_typing: false,
            dialog: None,
            message: None,
            has_color,
            click_targets: Vec::new(),
            last_click: None,
            last_written_scopes: Vec::new(),
            is_torn_down: false,
            background: BackgroundTasks::default(),
            workspace,
        };
        app.rebuild_rows();
        app.events_tree
            .select_first(|position| matches!(position.item, GridItem::Group(_)));
        app.sync_pane_to_selection();
        Ok(app)
    }

    pub fn root(&self) -> &Path {
        self.workspace.primary_scope().root()
    }

    pub fn current_focus(&self) -> Focus {
        let is_in_pane = self.is_pane_focused || self.is_full_screen;
        match &self.dialog {
            _ if self.is_typing && is_in_pane => Focus::Search,
            Some(Dialog::Confirm(_)) if self.is_full_screen => Focus::ConfirmDiff,
            Some(Dialog::Confirm(confirm)) if confirm.changeset.iter_errors().next().is_some() => {
                Focus::ConfirmBlocked
            }
            Some(Dialog::Confirm(_)) => Focus::Confirm,
            Some(Dialog::Page(PageContent::WriteReport(_), _)) => Focus::WriteReport,
            Some(Dialog::Page(PageContent::Approval(_), _)) => Focus::Approval,
            Some(Dialog::Page(..)) => Focus::Page,
            Some(Dialog::Help(_)) => Focus::Help,
            Some(Dialog::Form(_)) => Focus::Form,
            Some(Dialog::Picker(_)) => Focus::Picker,
            Some(Dialog::Trial(_)) => Focus::Trial,
            Some(Dialog::Fetching(..) | Dialog::Writing(..)) => Focus::Waiting,
            Some(Dialog::Quit) => Focus::Quit,
            None if self.is_typing => Focus::Filter,
            None => self.underlying_focus(),
        }
    }

    pub fn underlying_focus(&self) -> Focus {
        match self.tab {
            _ if self.is_pane_focused || self.is_full_screen => Focus::Pane,
            Tab::Events => Focus::Events,
            Tab::Overrides => Focus::Overrides,
            Tab::Activity => Focus::Activity,
            Tab::Doctor => Focus::Doctor,
        }
    }

    pub fn active_tree(&self) -> &FoldableTree {
        if self.tab == Tab::Overrides {
            &self.overrides_tree
        } else {
            &self.events_tree
        }
    }

    pub fn active_tree_mut(&mut self) -> &mut FoldableTree {
        if self.tab == Tab::Overrides {
            &mut self.overrides_tree
        } else {
            &mut self.events_tree
        }
    }

    /// Returns whether the main pane shows the diff rather than a preview of the selection.
    pub fn is_diff_shown(&self) -> bool {
        let is_diff_focused = self.is_pane_focused && !self.changeset.files.is_empty();
        self.is_full_screen || self.workspace.has_staged() || is_diff_focused
    }

    /// Returns the changeset of the confirmation dialog if it is open, or otherwise that of the main pane.
    pub fn active_changeset(&self) -> &Changeset {
        match &self.dialog {
            Some(Dialog::Confirm(confirm)) => &confirm.changeset,
            _ => &self.changeset,
        }
    }

    pub fn active_changeset_mut(&mut self) -> &mut Changeset {
        match &mut self.dialog {
            Some(Dialog::Confirm(confirm)) => &mut confirm.changeset,
            _ => &mut self.changeset,
        }
    }

    pub fn show_message(&mut self, text: impl Into<String>) {
        self.message = Some((StatusMessage::Success(text.into()), Instant::now()));
    }

    pub fn show_page(&mut self, page: PageContent) {
        self.dialog = Some(Dialog::Page(page, Pager::default()));
    }

    /// Shows the error in `result`, if any. File errors can be long, so they open a page. Other errors use
    /// the status line.
    pub fn report_error(&mut self, result: Result<()>) {
        match result {
            Err(error) if error.file.is_some() => self.show_page(PageContent::Error(error)),
            Err(error) => self.message = Some((StatusMessage::Failure(error), Instant::now())),
            Ok(()) => {}
        }
    }

    pub fn stage_changes(&mut self, scope_index: usize, changes: Vec<Change>) -> Result<()> {
        self.workspace.stage_changes(scope_index, changes)?;
        self.refresh_view();
        Ok(())
    }

    /// Rebuilds the rows of the active tree. The other tree is rebuilt when its tab is selected.
    pub fn rebuild_rows(&mut self) {
        match self.tab {
            Tab::Overrides => rows::build_override_rows(&mut self.overrides_tree, &self.workspace),
            _ => rows::build_event_rows(&mut self.events_tree, &self.workspace),
        }
    }

    /// Updates the rows, the main pane and the plans after a change to the workspace.
    pub fn refresh_view(&mut self) {
        self.selected_agent = self
            .selected_agent
            .filter(|agent| self.workspace.columns.contains(agent));
        self.rebuild_rows();
        self.sync_pane_to_selection();
        self.wait_for_plans(PLAN_WAIT_TIMEOUT);
    }

    pub fn reload_from_disk(&mut self) {
        let result = self.workspace.reload_from_disk();
        self.request_doctor_run();
        self.refresh_view();
        self.report_error(result);
    }
}

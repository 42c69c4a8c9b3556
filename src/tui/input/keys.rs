//! The key binding table. Key dispatch, the footer, the help menu and docs/keys.md are derived from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub struct KeyBinding {
    pub keys: &'static [&'static str],
    pub action: UiAction,
    /// The focus states in which the binding is active. An empty list means all of them.
    contexts: &'static [Focus],
    pub help: &'static str,
    /// The footer label and its rank. When space is limited, the highest ranks are dropped first.
    pub footer_hint: Option<(&'static str, u8)>,
}

const fn bind_keys(
    keys: &'static [&'static str],
    action: UiAction,
    contexts: &'static [Focus],
    help: &'static str,
) -> KeyBinding {
    KeyBinding {
        keys,
        action,
        contexts,
        help,
        footer_hint: None,
    }
}

impl KeyBinding {
    const fn with_footer_hint(self, label: &'static str, rank: u8) -> Self {
        Self {
            footer_hint: Some((label, rank)),
            ..self
        }
    }

    pub fn is_active_in(&self, focus: Focus) -> bool {
        self.contexts.is_empty() || self.contexts.contains(&focus)
    }
}

use super::action::{Focus, Focus as F, UiAction, UiAction as A};
use crate::tui::state::app::Tab;
use crate::tui::widgets::scroll::Motion;

const ALL_CONTEXTS: &[Focus] = &[];
const MAIN_VIEWS: &[Focus] = &[F::Events, F::Overrides, F::Activity, F::Doctor, F::Pane];
const TREE_VIEWS: &[Focus] = &[F::Events, F::Overrides];
const LIST_VIEWS: &[Focus] = &[F::Events, F::Overrides, F::Activity];
const STAGING_VIEWS: &[Focus] = &[F::Events, F::Overrides, F::Pane];
const VIEWS_WITH_DIFF: &[Focus] = &[F::Events, F::Overrides, F::Pane, F::ConfirmDiff];
const DIFF_VIEWS: &[Focus] = &[F::Pane, F::ConfirmDiff];
const CONFIRM_DIALOGS: &[Focus] = &[F::Confirm, F::ConfirmBlocked];
const REVIEW_VIEWS: &[Focus] = &[
    F::Events,
    F::Overrides,
    F::Pane,
    F::Confirm,
    F::ConfirmBlocked,
];
const SCROLLABLE_VIEWS: &[Focus] = &[
    F::Events,
    F::Overrides,
    F::Activity,
    F::Doctor,
    F::Pane,
    F::ConfirmDiff,
    F::Confirm,
    F::ConfirmBlocked,
    F::Approval,
    F::Page,
    F::Help,
];

/// Key bindings by section. A binding with empty `help` only adds a context or a different footer label.
#[rustfmt::skip]
pub const KEY_BINDINGS: &[(&str, &[KeyBinding])] = &[
    ("Change", &[
        bind_keys(&["space"], A::Toggle, TREE_VIEWS, "Enable or disable the cell, hook, group or agent").with_footer_hint("toggle", 1),
        bind_keys(&["m"], A::MuteLocally, TREE_VIEWS, "Mute or unmute the project hook in this clone").with_footer_hint("local mute", 6),
        bind_keys(&["S"], A::ToggleSharing, &[F::Events], "Share Claude Code's hooks with the other agents, or stop").with_footer_hint("share", 2),
        bind_keys(&["+"], A::Add, &[F::Events], "Add a guard, a hook, an agent, a plugin or an extension").with_footer_hint("add", 2),
        bind_keys(&["n"], A::NewHook, &[F::Events], "Write a new hook; in an extension's cell, add a command").with_footer_hint("new", 4),
        bind_keys(&["n"], A::NewHook, &[F::Overrides], "In Overrides, add an extension's command for the agent").with_footer_hint("new", 3),
        bind_keys(&["e"], A::Edit, &[F::Events], "Edit the hook; an extension hook is edited per agent").with_footer_hint("edit", 4),
        bind_keys(&["e"], A::Edit, &[F::Overrides], "").with_footer_hint("edit", 2),
        bind_keys(&["r"], A::Reset, &[F::Events], "Reset the hook or the agent to the inherited values"),
        bind_keys(&["r"], A::Reset, &[F::Overrides], "").with_footer_hint("reset", 2),
        bind_keys(&["-"], A::Remove, &[F::Events], "Remove the extension, the plugin or the hook"),
        bind_keys(&["p"], A::UpdatePackages, &[F::Events], "Update the selected extension or plugin, or all of them"),
        bind_keys(&["a"], A::Apply, MAIN_VIEWS, "Apply: confirm, then write the changes").with_footer_hint("apply", 1),
        bind_keys(&["A"], A::Approve, MAIN_VIEWS, "Review and approve the commands that a pull added or changed").with_footer_hint("approve", 1),
        bind_keys(&["u"], A::Undo, MAIN_VIEWS, "Undo a staged change, or the last write if none is staged").with_footer_hint("undo", 2),
        bind_keys(&["U", "ctrl-r"], A::Redo, STAGING_VIEWS, "Redo a staged change"),
        bind_keys(&["T"], A::Teardown, MAIN_VIEWS, "Tear down: remove hookboard from the agents' files"),
    ]),
    ("Inspect", &[
        bind_keys(&["t"], A::OpenTrial, TREE_VIEWS, "Try a command or a file on every agent").with_footer_hint("try", 3),
        bind_keys(&["t"], A::OpenTrial, &[F::Activity], "In Activity, open the run's call in Try").with_footer_hint("try", 1),
        bind_keys(&["ctrl-s"], A::SaveTest, &[F::Trial, F::Activity], "In Try or Activity, stage the call as a test").with_footer_hint("save test", 3),
        bind_keys(&["R"], A::ShowReplay, REVIEW_VIEWS, "List the past calls that the new and changed rules match"),
        bind_keys(&["v"], A::ViewSources, LIST_VIEWS, "View the hook's commands and scripts").with_footer_hint("view", 7),
        bind_keys(&["o"], A::OpenFile, LIST_VIEWS, "Open its policy, script or file in $EDITOR").with_footer_hint("open", 5),
        bind_keys(&["o"], A::OpenFile, &[F::Doctor, F::Pane], "").with_footer_hint("open file", 4),
        bind_keys(&["/"], A::Filter, LIST_VIEWS, "Filter the list").with_footer_hint("filter", 6),
        bind_keys(&["ctrl-l"], A::Reload, MAIN_VIEWS, "Reload the files and redraw"),
    ]),
    ("Diff", &[
        bind_keys(&["d"], A::FullScreen, TREE_VIEWS, "Show the diff in full screen").with_footer_hint("diff", 3),
        bind_keys(&["d"], A::FullScreen, DIFF_VIEWS, ""),
        bind_keys(&["→", "l"], A::NextFile, DIFF_VIEWS, "").with_footer_hint("next file", 1),
        bind_keys(&["←", "h"], A::PreviousFile, DIFF_VIEWS, ""),
        bind_keys(&["]"], A::NextFile, VIEWS_WITH_DIFF, "Next file"),
        bind_keys(&["["], A::PreviousFile, VIEWS_WITH_DIFF, "Previous file"),
        bind_keys(&["/"], A::Search, DIFF_VIEWS, "In the diff, search all of its files").with_footer_hint("search", 2),
        bind_keys(&["n"], A::NextMatch, DIFF_VIEWS, "Next match").with_footer_hint("next match", 1),
        bind_keys(&["N"], A::PreviousMatch, DIFF_VIEWS, "Previous match"),
        bind_keys(&["z"], A::FoldRuntime, DIFF_VIEWS, "In the diff, fold or unfold the runtime files").with_footer_hint("runtime", 5),
        bind_keys(&["s"], A::SideBySide, TREE_VIEWS, "Toggle between side-by-side and unified diff"),
        bind_keys(&["s"], A::SideBySide, DIFF_VIEWS, "").with_footer_hint("side by side", 3),
        bind_keys(&["w"], A::WholeLines, TREE_VIEWS, "Toggle between whole and shortened long lines"),
        bind_keys(&["w"], A::WholeLines, DIFF_VIEWS, "").with_footer_hint("whole lines", 4),
    ]),
    ("Move", &[
        bind_keys(&["enter"], A::ToggleFold, TREE_VIEWS, "Fold or unfold; on a hook, view what it runs"),
        bind_keys(&["enter"], A::ToggleFold, &[F::Activity], "In Activity, show the details of the run").with_footer_hint("show run", 2),
        bind_keys(&["z"], A::FoldAll, TREE_VIEWS, "Fold all, or unfold all"),
        bind_keys(&["tab"], A::NextPane, STAGING_VIEWS, "Move focus between the list and the main pane"),
        bind_keys(&["J"], A::ScrollPane(1), TREE_VIEWS, "Scroll the main pane down"),
        bind_keys(&["K"], A::ScrollPane(-1), TREE_VIEWS, "Scroll the main pane up"),
        bind_keys(&["1"], A::ShowTab(Tab::Events), MAIN_VIEWS, "Events"),
        bind_keys(&["2"], A::ShowTab(Tab::Overrides), MAIN_VIEWS, "Overrides"),
        bind_keys(&["3"], A::ShowTab(Tab::Activity), MAIN_VIEWS, "Activity"),
        bind_keys(&["4"], A::ShowTab(Tab::Doctor), MAIN_VIEWS, "Doctor"),
        bind_keys(&["↑", "k"], A::Move(Motion::Lines(-1)), ALL_CONTEXTS, "Up"),
        bind_keys(&["↓", "j"], A::Move(Motion::Lines(1)), ALL_CONTEXTS, "Down"),
        bind_keys(&["←", "h"], A::Left, TREE_VIEWS, "Previous agent, or the whole row"),
        bind_keys(&["→", "l"], A::Right, TREE_VIEWS, "Next agent"),
        bind_keys(&["ctrl-u"], A::Move(Motion::HalfPages(-1)), SCROLLABLE_VIEWS, "Half a page up"),
        bind_keys(&["ctrl-d"], A::Move(Motion::HalfPages(1)), SCROLLABLE_VIEWS, "Half a page down"),
        bind_keys(&["pgup"], A::Move(Motion::Pages(-1)), ALL_CONTEXTS, "A page up"),
        bind_keys(&["pgdn"], A::Move(Motion::Pages(1)), ALL_CONTEXTS, "A page down"),
        bind_keys(&["home", "g"], A::Move(Motion::First), ALL_CONTEXTS, "To the top"),
        bind_keys(&["end", "G"], A::Move(Motion::Last), ALL_CONTEXTS, "To the bottom"),
    ]),
    ("In a dialog", &[
        bind_keys(&["enter", "y"], A::Accept, &[F::Confirm], "Confirm, stage or run").with_footer_hint("write", 1),
        bind_keys(&["enter", "y"], A::Accept, &[F::Approval], "").with_footer_hint("approve", 1),
        bind_keys(&["enter", "y"], A::Accept, &[F::Quit], "").with_footer_hint("discard and quit", 1),
        bind_keys(&["enter"], A::Accept, &[F::Form], "").with_footer_hint("stage", 1),
        bind_keys(&["enter"], A::Accept, &[F::Picker], "").with_footer_hint("pick", 1),
        bind_keys(&["enter"], A::Accept, &[F::Trial, F::Help], "").with_footer_hint("run", 1),
        bind_keys(&["enter"], A::Accept, &[F::Filter], "").with_footer_hint("keep", 1),
        bind_keys(&["enter"], A::Accept, &[F::Search], "").with_footer_hint("find", 1),
        bind_keys(&["enter"], A::Accept, &[F::ConfirmBlocked], ""),
        bind_keys(&["K"], A::KeepGoing, &[F::ConfirmBlocked], "Keep going: write all changes that no broken file blocks").with_footer_hint("write the rest", 1),
        bind_keys(&["d"], A::FullScreen, CONFIRM_DIALOGS, "").with_footer_hint("diff", 2),
        bind_keys(&["z"], A::FoldRuntime, CONFIRM_DIALOGS, "").with_footer_hint("runtime", 3),
        bind_keys(&["a"], A::Apply, &[F::Quit], "").with_footer_hint("apply", 2),
        bind_keys(&["tab"], A::Next, &[F::Form], "Take the next suggestion, or go to the next field, scope or event").with_footer_hint("next", 2),
        bind_keys(&["tab"], A::Next, &[F::Picker], "").with_footer_hint("scope", 2),
        bind_keys(&["tab"], A::Next, &[F::Trial], "").with_footer_hint("next event", 2),
        bind_keys(&["shift-tab"], A::Previous, &[F::Form, F::Trial], "Go to the previous field or event"),
        bind_keys(&["ctrl-o"], A::RawJson, &[F::Trial], "In Try, show and edit the raw JSON").with_footer_hint("raw JSON", 3),
        bind_keys(&["esc", "n", "q"], A::Back, &[F::Confirm, F::ConfirmBlocked, F::Approval, F::Quit, F::Form, F::Picker, F::Waiting], "").with_footer_hint("cancel", 1),
        bind_keys(&["esc", "enter", "q", "?", "v"], A::Back, &[F::Page], "").with_footer_hint("close", 1),
        bind_keys(&["esc", "q", "?"], A::Back, &[F::Help], "").with_footer_hint("close", 1),
        bind_keys(&["esc", "enter"], A::Back, &[F::WriteReport], "").with_footer_hint("close", 1),
        bind_keys(&["esc"], A::Back, &[F::Filter, F::Search], "").with_footer_hint("clear", 1),
        bind_keys(&["esc"], A::Back, &[F::Trial, F::Pane, F::ConfirmDiff], "").with_footer_hint("back", 1),
        bind_keys(&["q"], A::Back, &[F::ConfirmDiff], ""),
    ]),
    ("Leave", &[
        bind_keys(&["esc"], A::Back, MAIN_VIEWS, "Go back, cancel, or clear the filter"),
        bind_keys(&["?"], A::Help, MAIN_VIEWS, "List the available actions and run one").with_footer_hint("help", 1),
        bind_keys(&["q"], A::Quit, MAIN_VIEWS, "Quit; asks only if changes are staged").with_footer_hint("quit", 1),
        bind_keys(&["ctrl-c"], A::Interrupt, ALL_CONTEXTS, "Quit immediately"),
        bind_keys(&["ctrl-z"], A::Suspend, ALL_CONTEXTS, "Suspend"),
    ]),
];

pub fn iter_all_bindings() -> impl Iterator<Item = &'static KeyBinding> {
    KEY_BINDINGS.iter().flat_map(|(_, group)| *group)
}

pub fn iter_bindings(focus: Focus) -> impl Iterator<Item = &'static KeyBinding> {
    iter_all_bindings().filter(move |binding| binding.is_active_in(focus))
}

pub fn find_action(focus: Focus, key: KeyEvent) -> Option<UiAction> {
    let name = match key.code {
        _ if key.modifiers == KeyModifiers::ALT => return None,
        KeyCode::Char(character) if key.modifiers == KeyModifiers::CONTROL => {
            format!("ctrl-{character}")
        }
        KeyCode::Char(_) | KeyCode::Home | KeyCode::End if focus.accepts_text() => return None,
        KeyCode::Char(character) if character != ' ' => character.to_string(),
        code => KEY_NAMES
            .iter()
            .find(|(named_code, _)| *named_code == code)?
            .1
            .to_owned(),
    };
    let binding = iter_bindings(focus).find(|binding| binding.keys.contains(&name.as_str()))?;
    Some(binding.action)
}

pub const KEY_NAMES: [(KeyCode, &str); 13] = [
    (KeyCode::Char(' '), "space"),
    (KeyCode::Up, "↑"),
    (KeyCode::Down, "↓"),
    (KeyCode::Left, "←"),
    (KeyCode::Right, "→"),
    (KeyCode::PageUp, "pgup"),
    (KeyCode::PageDown, "pgdn"),
    (KeyCode::Home, "home"),
    (KeyCode::End, "end"),
    (KeyCode::Enter, "enter"),
    (KeyCode::Tab, "tab"),
    (KeyCode::BackTab, "shift-tab"),
    (KeyCode::Esc, "esc"),
];

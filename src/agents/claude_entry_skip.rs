//! The keys that make an agent skip a shared hook in Claude Code's project files.

use super::entry::quote_for_powershell;
use crate::base::location::GLOBAL_ROOT;

/// The entry keys that an agent runs instead of `command`, and that Claude Code ignores. The agent would run
/// `command` with different semantics, so it skips that entry and gets the hook from hookboard.
#[derive(Clone, Copy)]
pub struct ClaudeEntrySkip {
    pub(super) sh_key: &'static str,
    pub(super) powershell_key: &'static str,
    /// Ends the first line of each value, and distinguishes managed keys from user-defined ones.
    pub comment: &'static str,
}

impl ClaudeEntrySkip {
    pub fn list_keys(&self) -> [&'static str; 2] {
        [self.sh_key, self.powershell_key]
    }

    /// Returns whether any version of hookboard wrote `value`.
    pub fn is_managed_value(&self, value: &str) -> bool {
        let first_line = value.lines().next();
        first_line.is_some_and(|line| line.ends_with(self.comment))
    }

    /// Returns each key with its value, which exits if hookboard is available and otherwise runs `command`.
    /// If `uses_launcher` is true, the launcher's copy of the program counts as available.
    pub fn build_values(&self, command: &str, uses_launcher: bool) -> [(&'static str, String); 2] {
        let mut sh_condition = "command -v hookboard >/dev/null".to_owned();
        let mut powershell_condition = "Get-Command hookboard -ErrorAction Ignore".to_owned();
        if uses_launcher {
            let copy = format!("~/{GLOBAL_ROOT}/bin/hookboard");
            sh_condition += &format!(" || [ -x {copy} ]");
            powershell_condition = format!("({powershell_condition}) -or (Test-Path {copy}.exe)");
        }
        // PowerShell parses a whole script first, so sh syntax outside a string would also fail the exit.
        let script = quote_for_powershell(&format!("{command}\nif (!$?) {{ exit 1 }}"));
        let comment = self.comment;
        [
            (
                self.sh_key,
                format!("{sh_condition} && exit 0 {comment}\n{command}"),
            ),
            (
                self.powershell_key,
                format!(
                    "if ({powershell_condition}) {{ exit 0 }} {comment}\nInvoke-Expression {script}"
                ),
            ),
        ]
    }
}

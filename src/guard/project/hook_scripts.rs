//! Recognizes a script that a command in the project's lock runs.

use crate::base::files::read_optional_file;
use crate::protocol::lock::LOCK_FILE;
use crate::shell::path_context::ResolvedPath;
use crate::shell::wildcard::is_in_word_list;

const SCRIPT_EXTENSIONS: &str = "sh bash zsh py js mjs cjs ts rb pl ps1";
/// The words that can precede a script that is run, rather than passed to a tool such as a linter.
const LAUNCHERS: &str = "sh bash zsh python python3 py node bun deno tsx ruby perl pwsh run source exec --script -File && || ;";

/// Returns whether a hook's command in the lock of its worktree runs the file at `resolved_path`.
pub fn is_run_by_hook(resolved_path: &ResolvedPath) -> bool {
    let find_command = || {
        let name = resolved_path.project_relative.as_deref()?;
        name.rsplit_once('.')
            .filter(|(_, extension)| is_in_word_list(extension, SCRIPT_EXTENSIONS))?;
        let lock_path = resolved_path.get_project_root()?.join(LOCK_FILE);
        let lock = read_optional_file(&lock_path, LOCK_FILE).ok()??;
        let mut offsets = memchr::memmem::find_iter(&lock, name);
        offsets.find(|&offset| {
            let is_whole_name = !lock
                .get(offset + name.len())
                .is_some_and(u8::is_ascii_alphanumeric);
            let prefix = String::from_utf8_lossy(&lock[offset.saturating_sub(80)..offset]);
            is_whole_name && precedes_script(&prefix)
        })
    };
    find_command().is_some()
}

/// Returns whether a path that follows `prefix`, which is JSON text, is in the position of a program or a script.
fn precedes_script(prefix: &str) -> bool {
    let directory = prefix.trim_suffix("/").trim_end_matches(['"', '\\', '}']);
    if prefix.ends_with('/')
        && (directory.ends_with("_PROJECT_DIR") || directory.ends_with("HOOK_PROJECT"))
    {
        return true;
    }
    let prefix = prefix.trim_suffix("./").trim_suffix("\\\"");
    let last_word = prefix
        .trim_end()
        .rsplit([' ', '"', '/'])
        .next()
        .unwrap_or_default();
    let starts_command =
        prefix.ends_with("\\n") || prefix.trim_suffix("\"").trim_end().ends_with("\":");
    starts_command || (prefix.ends_with(' ') && is_in_word_list(last_word, LAUNCHERS))
}

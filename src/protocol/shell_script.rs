//! Converts a `run` command to the script that `sh -c` receives, so that it behaves the same with every `sh`
//! and no failure in it goes unnoticed.

use std::borrow::Cow;

use super::Event;
use super::shell_statements::rewrite_pipelines;

/// Syntax that dash rejects, or reads as something else. A false match is harmless, because bash also runs
/// portable commands.
const BASH_OPERATORS: &str = "[[ <<< &> |& <( >( $' =( += == ;& ${! [@] [*] $[ $BASH ${BASH $RANDOM $SECONDS \
    $OSTYPE $UID $EUID $HOSTNAME PIPESTATUS %q";
const BASH_WORDS: &str =
    "declare function let mapfile pipefail popd pushd readarray shopt source typeset ERR";
/// Programs that only display their input. They read all of it, so they never cause a broken pipe.
const DISPLAY_PROGRAMS: [&str; 3] = ["cat", "tail", "tee"];
const SET_PIPEFAIL: &str = "set -o pipefail";
/// A missing program is only a failure, which would allow the call although the later lines have not checked it.
const MISSING_PROGRAM_TRAP: &str = "trap 'case $? in 12[67]) exit 1;; esac' EXIT; ";

/// Returns the script for `command_line`, which runs at `event`:
///
/// - With several lines, the first failing one ends it.
/// - If a pipeline only displays output, as in `pytest | tail`, a failure at their start counts.
/// - With syntax that only bash has, bash runs it.
pub fn build_shell_script(command_line: &str, event: Event) -> Cow<'_, str> {
    let is_block = command_line.contains('\n');
    let properties = event.get_properties();
    let checks_pipelines = is_block || !properties.run_output_is_context;
    let needs_pipefail = checks_pipelines && has_only_display_pipes(command_line);
    let has_mixed_pipes = checks_pipelines && !needs_pipefail && command_line.contains('|');
    let check_pipeline = |pipeline: &str| match pipeline.starts_with("! ") {
        // `set -e` ignores a negated status. This keeps the status, so a condition keeps its meaning.
        true => is_block.then(|| format!("{{ {pipeline} || false; }}")),
        false => (has_mixed_pipes && has_only_display_pipes(pipeline) && !pipeline.contains("$("))
            .then(|| format!("( {SET_PIPEFAIL}; {pipeline} )")),
    };
    let mut script = Cow::from(command_line);
    if is_block || has_mixed_pipes {
        script = rewrite_pipelines(command_line, check_pipeline).into();
    }
    if is_block {
        let trap = if properties.requires_decision {
            MISSING_PROGRAM_TRAP
        } else {
            ""
        };
        script = format!("{trap}set -e; {script}").into();
    }
    let build_bash_command = || {
        let option = if needs_pipefail { " -o pipefail" } else { "" };
        let quoted = script.replace('\'', r"'\''");
        format!("exec bash{option} -c -- '{quoted}' \"$0\" \"$@\"")
    };
    if has_bash_syntax(command_line) {
        build_bash_command().into()
    } else if needs_pipefail || script.contains(SET_PIPEFAIL) {
        // Most versions of dash lack the option. A system without bash usually has BusyBox, which has it.
        let bash_command = build_bash_command();
        let option = if needs_pipefail { SET_PIPEFAIL } else { ":" };
        format!("command -v bash >/dev/null && {bash_command}; {option}; {script}").into()
    } else {
        script
    }
}

fn has_bash_syntax(text: &str) -> bool {
    let is_separator = |c: char| c.is_whitespace() || ";&|()".contains(c);
    let words = Vec::from_iter(text.split(is_separator).filter(|word| !word.is_empty()));
    let has_bash_option = |[program, option]: &[&str; 2]| match *program {
        "echo" => matches!(*option, "-e" | "-E" | "-ne" | "-en"),
        "printf" => *option == "-v",
        "read" => option.starts_with('-'),
        _ => false,
    };
    let has_arithmetic_command = text
        .match_indices("((")
        .any(|(index, _)| !text[..index].ends_with('$'));
    has_arithmetic_command
        || text.starts_with("#!")
            && text
                .lines()
                .next()
                .is_some_and(|line| line.contains("bash"))
        || BASH_OPERATORS
            .split_whitespace()
            .any(|operator| text.contains(operator))
        || BASH_WORDS.split(' ').any(|word| words.contains(&word))
        || words.array_windows().any(has_bash_option)
        || words.iter().any(|word| has_bash_expansion(word))
}

/// Returns whether `word` has a brace expansion, or a parameter expansion such as `${a/b/c}` or `${a:1}`.
fn has_bash_expansion(word: &str) -> bool {
    word.match_indices('{').any(|(index, _)| {
        let rest = &word[index + 1..];
        if !word[..index].ends_with('$') {
            let body = rest.split(['{', '}']).next().unwrap_or_default();
            return body.contains(',') || body.contains("..");
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_@*#".contains(c);
        match rest.trim_start_matches(is_name).as_bytes() {
            [b':', b'-' | b'=' | b'?' | b'+', ..] => false,
            [operator, ..] => b"/:^,[".contains(operator),
            [] => false,
        }
    })
}

/// Returns whether `text` has a pipe, and each one leads to one of [`DISPLAY_PROGRAMS`]. In other pipelines a
/// failure is often expected, as in `git diff | grep -q x`.
fn has_only_display_pipes(text: &str) -> bool {
    if !text.contains('|') {
        return false;
    }
    let text = text.replace("||", ";");
    let mut stages = text.split('|').skip(1).peekable();
    let is_display = |stage: &str| {
        let mut words = stage
            .trim_start()
            .split(|c: char| c.is_whitespace() || ";&)".contains(c));
        words
            .next()
            .is_some_and(|program| DISPLAY_PROGRAMS.contains(&program))
    };
    stages.peek().is_some() && stages.all(is_display)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_shell_script_leaves_portable_line_unchanged() {
        for line in [
            "ruff format \"$@\"",
            "echo ${A:-b} ${#A} ${A%/*} $((1 + 2)); { a; } || b",
            "! git diff | grep -q x",
            "git log | head | tail",
        ] {
            assert_eq!(build_shell_script(line, Event::Stop), line);
        }
        assert_eq!(
            build_shell_script("a | tail", Event::SessionStart),
            "a | tail"
        );
    }
}

//! Evaluates a hook's `if` field, a Claude Code permission rule, against a tool call.
//!
//! As in Claude Code, the hook runs if the rule cannot be evaluated for the call.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use super::shell_variables::KnownVariables;
use super::simple_commands::has_invocation;
use super::tools::{ClaudeToolCall, canonicalize_tool_name};
use crate::runtime::request::call::HookCall;
use crate::shell::split::{count_substitutions, split_command_line};

/// A word with more substitutions than this matches every rule, so that the hook decides.
const MAX_SUBSTITUTION_COUNT: usize = 8;

pub(super) fn matches_rule(rule: &str, tool_call: &ClaudeToolCall, call: &HookCall<'_>) -> bool {
    let rule = rule.trim();
    let (name, pattern) = match rule.strip_suffix(')').and_then(|rule| rule.split_once('(')) {
        Some((name, pattern)) => (name, pattern),
        None => (rule, "*"),
    };
    if canonicalize_tool_name(name) != canonicalize_tool_name(&tool_call.name) {
        return false;
    }
    if matches!(pattern, "" | "*") {
        return true;
    }
    let get_argument = |key| tool_call.get_string(key).unwrap_or_default();
    match canonicalize_tool_name(name) {
        "Bash" | "PowerShell" => matches_any_command(pattern, get_argument("command")),
        "Read" | "Write" | "Edit" => {
            matches_path(pattern, Path::new(get_argument("file_path")), call)
        }
        "Agent" => matches_wildcard(pattern, get_argument("subagent_type")),
        "WebFetch" => match pattern.strip_prefix("domain:") {
            Some(domain) => matches_wildcard(
                &domain.to_lowercase(),
                &extract_host(get_argument("url")).to_lowercase(),
            ),
            None => true,
        },
        _ => true,
    }
}

fn extract_host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host_and_port = authority.rsplit('@').next().unwrap_or(authority);
    host_and_port.split(':').next().unwrap_or(host_and_port)
}

/// Returns whether `text` matches `pattern`, in which `*` matches any substring.
pub(super) fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((first, remainder)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = remainder.rsplit_once('*').unwrap_or(("", remainder));
    let Some(mut rest) = text.strip_circumfix(first, last) else {
        return false;
    };
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else {
            return false;
        };
        rest = after;
    }
    true
}

fn matches_any_command(pattern: &str, command_line: &str) -> bool {
    // `git push *` and the older `git push:*` both match a bare `git push` too.
    let prefix = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
    let is_match = |command: &str| match prefix {
        Some(prefix) => {
            matches_wildcard(prefix, command) || matches_wildcard(&format!("{prefix} *"), command)
        }
        None => matches_wildcard(pattern, command),
    };
    let Ok(commands) = split_command_line(command_line) else {
        return true;
    };
    let mut words = commands.iter().flat_map(|command| &command.words);
    let variables = KnownVariables::from_commands(command_line, &commands);
    if words.any(|word| {
        count_substitutions(&word.source) > MAX_SUBSTITUTION_COUNT
            && variables.resolve_word(word).is_none()
    }) {
        return true;
    }
    // Claude Code ignores unknown arguments only in a line with one command.
    let is_program_only = commands.len() == 1 && !prefix.unwrap_or(pattern).contains(' ');
    has_invocation(&commands, &|words| {
        let mut values = Vec::new();
        for (index, word) in words.iter().enumerate() {
            match variables.resolve_word(word) {
                Some(value) => values.push(value),
                None if is_program_only && index > 0 => values.push(word.text.clone()),
                None => return true,
            }
        }
        let sources = Vec::from_iter(words.iter().map(|word| word.source.as_str()));
        is_match(&values.join(" ")) || is_match(&sources.join(" "))
    })
}

/// Matches `path` against a `.gitignore`-style `pattern`. The prefix `//` anchors it at the filesystem root,
/// `~/` at the home directory and `/` at the project root.
fn matches_path(pattern: &str, path: &Path, call: &HookCall<'_>) -> bool {
    let (base_directories, pattern) = if let Some(rest) = pattern.strip_prefix("//") {
        (
            Vec::from_iter(path.ancestors().last().map(Path::to_owned)),
            format!("/{rest}"),
        )
    } else if let Some(rest) = pattern.strip_prefix("~/") {
        (
            Vec::from_iter(crate::base::location::get_process_home_directory()),
            format!("/{rest}"),
        )
    } else if pattern.starts_with('/') {
        (vec![call.project_root.to_owned()], pattern.to_owned())
    } else {
        // Claude Code is started in the project root, but other agents are often started in a subdirectory.
        (
            vec![call.project_root.to_owned(), call.resolve_cwd()],
            pattern.trim_start_matches("./").to_owned(),
        )
    };
    let mut builder = GitignoreBuilder::new("");
    let builder_result = builder
        .case_insensitive(true)
        .and_then(|builder| builder.add_line(None, &pattern));
    let Ok(rules) = builder_result.and_then(|builder| builder.build()) else {
        return true;
    };
    let mut relative_paths = base_directories
        .iter()
        .filter_map(|directory| path.strip_prefix(directory).ok());
    relative_paths.any(|relative_path| {
        rules
            .matched_path_or_any_parents(relative_path, false)
            .is_ignore()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extract_host_removes_credentials_port_and_path() {
        for url in [
            "https://a.example/b@c",
            "http://user:x@a.example:8080?b",
            "a.example#b",
        ] {
            assert_eq!(extract_host(url), "a.example", "{url}");
        }
    }

    #[test]
    fn matches_wildcard_treats_only_star_as_special() {
        for (pattern, text, expected) in [
            ("a*c*e", "ab/cde", true),
            ("a*", "a", true),
            ("a*a", "a", false),
            ("*b*a*", "ab", false),
            ("a?[b]", "a?[b]", true),
            ("a?", "ab", false),
        ] {
            assert_eq!(
                matches_wildcard(pattern, text),
                expected,
                "{pattern} {text}"
            );
        }
    }

    #[test]
    fn matches_any_command_checks_each_invocation() {
        for (pattern, line, expected) in [
            ("git push:*", "git push", true),
            ("git push *", "git pushed", false),
            ("git push", "git push origin", false),
            ("git push", "git push 2>&1", true),
            (
                "git push *",
                "make && A=1 timeout 5 git 'push' origin",
                true,
            ),
            (r"find * \;", r"find . -exec ls {} \;", true),
            ("rm *", "if true; then ! rm a; fi", true),
            ("rm *", "echo 'a; rm b' \"rm c\"", false),
            ("rm *", "echo $(date) $(rm a)", true),
            ("rm *", "cat <<EOF\nrm a\nEOF", false),
            ("rm *", "cat <<EOF\n$(rm a)\nEOF", true),
            ("rm *", "echo $NAME", false),
            ("rm *", "ls; echo $NAME", true),
        ] {
            assert_eq!(
                matches_any_command(pattern, line),
                expected,
                "{pattern}: {line}"
            );
        }
    }

    /// Each expected value was observed in Claude Code 2.1.358.
    #[test]
    fn matches_any_command_resolves_variables_and_wrappers() {
        for (line, expected) in [
            (r#"ls "$HOME/x""#, false),
            ("cd $HOME/x && ls", false),
            (r#"ls "$PWD/x" "$TMPDIR/y""#, false),
            (r#"F=a; ls "$F""#, false),
            ("export F=a; ls $F", false),
            (r#"grep "a$" f"#, false),
            (r#"echo "\$x""#, false),
            ("echo $((1+1))", false),
            ("git status -m \"$(cat <<'EOF'\nhi\nEOF\n)\"", false),
            (r#"ls; F=a; ls "$F""#, true),
            ("ls $FOO", true),
            ("ls $(pwd)", true),
            (r#"echo "$PATH""#, true),
            ("X=git; $X commit", true),
            ("HOME=commit; git $HOME", true),
            ("F=git || F=ls; $F commit", true),
            ("git {commit,a}", true),
            ("sudo git commit", true),
            ("env -i A=1 git commit", true),
            ("env -u A git commit", true),
            ("timeout -s KILL 5 git commit", true),
            ("xargs -I {} git commit", true),
            ("flock x git commit", true),
        ] {
            assert_eq!(matches_any_command("git commit*", line), expected, "{line}");
        }
    }

    #[test]
    fn matches_any_command_accepts_a_line_that_cannot_be_evaluated() {
        let many_substitutions = format!("echo {}", "${a}".repeat(MAX_SUBSTITUTION_COUNT + 1));
        for line in [
            "$TOOL a",
            "echo 'unclosed",
            "cat <<EOF\na",
            &many_substitutions,
        ] {
            assert!(matches_any_command("rm *", line), "{line}");
        }
        assert!(matches_any_command("git push *", "git $subcommand"));
    }
}

//! Matches shell commands against the patterns of policies and packs. A pattern is a program name
//! followed by the arguments that the command must have.

use crate::base::paths::{normalize_path, to_slash_path};
use crate::shell::path_context::PathContext;
use crate::shell::wildcard::{is_in_word_list, matches_wildcard};
use crate::shell::{ShellCommand, matches_option, normalize_program_name};

/// Returns the last of `patterns` that matches `command`. An exception keeps its leading `!`.
pub fn find_last_match<'p>(
    patterns: &'p [String],
    command: &ShellCommand,
    path_context: &PathContext,
) -> Option<&'p str> {
    let mut patterns = patterns.iter().rev().map(String::as_str);
    patterns.find(|pattern| {
        matches_policy_pattern(pattern.trim_start_matches('!'), command, path_context)
    })
}

/// Returns the pattern that forbids `command`. Help requests and dry runs are allowed unless the pattern
/// mentions them.
pub fn find_forbidding_pattern<'p>(
    patterns: &'p [String],
    command: &ShellCommand,
    path_context: &PathContext,
) -> Option<&'p str> {
    let pattern = find_last_match(patterns, command, path_context)?;
    let is_exempt = command.is_preview && !pattern.contains("help") && !pattern.contains("dry");
    (!pattern.starts_with('!') && !is_exempt).then_some(pattern)
}

/// Returns whether an exception after `pattern` in `patterns` matches `wrapper`, as `!uv run pytest` does.
pub fn is_excepted_by_wrapper(
    patterns: &[String],
    pattern: &str,
    wrapper: &ShellCommand,
    path_context: &PathContext,
) -> bool {
    let index = patterns.iter().rposition(|candidate| candidate == pattern);
    find_last_match(
        &patterns[index.unwrap_or_default()..],
        wrapper,
        path_context,
    )
    .is_some_and(|last_match| last_match.starts_with('!'))
}

fn matches_program(term: &str, command: &ShellCommand) -> bool {
    term.split('|').any(|name| {
        let is_literal = name
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
        // The normalized name of a GNU program has no `g` prefix.
        if is_literal && (name == "git" || !name.starts_with('g')) {
            name == command.program
        } else {
            matches_wildcard(&normalize_program_name(name), &command.program)
        }
    })
}

fn is_option_term(term: &str) -> bool {
    term.split('|')
        .all(|alternative| alternative.starts_with('-'))
}

fn has_option(term: &str, command: &ShellCommand) -> bool {
    let mut alternatives = term.split('|');
    alternatives.any(|alternative| {
        command
            .iter_options()
            .any(|arg| matches_option(arg, alternative))
    })
}

/// Matches a policy pattern. Options match at any position. Other terms match operands in order, and
/// unmatched operands may occur between them.
fn matches_policy_pattern(
    pattern: &str,
    command: &ShellCommand,
    path_context: &PathContext,
) -> bool {
    let mut terms = pattern.split_whitespace();
    let program = terms.next().unwrap_or_default();
    if !matches_program(program, command) {
        return program.contains('.')
            && find_interpreted_script(command)
                .is_some_and(|script| matches_policy_pattern(pattern, &script, path_context));
    }
    if is_argument_of_task(terms.clone().next(), command) {
        return false;
    }
    let operands = command.get_operands("");
    let mut operands = operands.as_slice();
    // Git's first operand is its subcommand, so `git log --grep push` must not match `git push`.
    let mut expects_subcommand = command.is_program("git");
    for term in terms {
        if is_option_term(term) {
            if !has_option(term, command) {
                return false;
            }
            continue;
        }
        let is_value = |alternative: &str| {
            alternative.contains('*') && has_matching_option_value(alternative, command)
        };
        if !expects_subcommand && term.split('|').any(is_value) {
            continue;
        }
        let is_match = |operand: &&str| {
            let mut alternatives = term.split('|');
            alternatives
                .any(|alternative| matches_operand(alternative, operand, command, path_context))
        };
        match operands.iter().position(is_match) {
            Some(index) if index == 0 || !expects_subcommand => operands = &operands[index + 1..],
            _ => return false,
        }
        expects_subcommand = false;
    }
    true
}

/// Returns the script that `command` passes to its interpreter, such as `deploy.sh` for `bash deploy.sh`.
fn find_interpreted_script(command: &ShellCommand) -> Option<ShellCommand> {
    if !command.is_program("sh bash dash zsh source . python python3 node ruby perl") {
        return None;
    }
    let start = command.args.iter().position(|arg| !arg.starts_with('-'))?;
    let is_syntax_check = command.args[..start]
        .iter()
        .any(|arg| matches!(&**arg, "-n" | "-c" | "--check"));
    let script = ShellCommand::new(command.args[start..].to_vec(), command.cwd.clone());
    (!is_syntax_check && script.program.len() > 1 && script.program.contains('.')).then_some(script)
}

/// Returns whether `term` names a package manager's subcommand, and `command` runs a task instead, as
/// `npm run ci` does for the pattern `npm ci`.
fn is_argument_of_task(term: Option<&str>, command: &ShellCommand) -> bool {
    let is_subcommand =
        |word: &str| is_in_word_list(word, "add ci i install remove uninstall update");
    command.is_program("npm pnpm yarn bun cargo go")
        && term.is_some_and(|term| term.split('|').all(is_subcommand))
        && Operand::collect_from_command(command)
            .iter()
            .find(|operand| {
                !operand.may_be_option_value
                    || is_subcommand(&operand.text)
                    || operand.text == "run"
            })
            .is_some_and(|operand| is_in_word_list(&operand.text, "run run-script test"))
}

/// Returns whether the value of an option such as `-var-file=prod` matches `alternative`.
fn has_matching_option_value(alternative: &str, command: &ShellCommand) -> bool {
    let mut values = command.iter_options().filter_map(|arg| arg.split_once('='));
    values.any(|(_, value)| !value.is_empty() && matches_wildcard(alternative, value))
}

fn matches_operand(
    alternative: &str,
    operand: &str,
    command: &ShellCommand,
    path_context: &PathContext,
) -> bool {
    if !alternative.starts_with(['/', '~']) {
        return matches_wildcard(alternative, operand);
    }
    let selects_all_entries = operand == "*" || operand.ends_with("/*");
    let directory = &operand[..operand.len() - usize::from(selects_all_entries)];
    let expected = path_context.resolve_tool_path(if alternative == "~" {
        "~/"
    } else {
        alternative
    });
    let path = normalize_path(&command.cwd.join(directory));
    matches_wildcard(
        &to_slash_path(&normalize_path(&expected)),
        &to_slash_path(&path),
    )
}

/// Matches a pack pattern, which is stricter than a policy pattern and has more syntax. Returns the matched
/// words, which identify the command in messages.
///
/// Operands match in order from the first, ignoring case. An operand is skipped only if it follows an option,
/// because it may be that option's value. The special terms are:
///
/// - `_` allows one more operand to be skipped, and `...` any number.
/// - `^word` requires that `word` is absent.
/// - `$` allows no further operand.
/// - `A=b` before the program matches an environment variable.
/// - `@name` is a predicate, which is passed to `evaluate_predicate`.
pub fn match_pack_pattern(
    pattern: &str,
    command: &ShellCommand,
    evaluate_predicate: impl Fn(&str) -> bool,
) -> Option<String> {
    if names_only_other_programs(pattern, &command.program) {
        return None;
    }
    let mut terms = pattern.split(' ');
    let mut program = terms.next()?;
    let mut variable = None;
    if program.contains('=') {
        let is_set = |alternative: &&str| {
            command
                .env
                .iter()
                .any(|assignment| matches_wildcard(alternative, assignment))
        };
        variable = Some(program.split('|').find(is_set)?);
        program = terms.next()?;
    }
    // Packs use normalized program names, so a byte comparison is sufficient.
    let is_program_match = if program.contains('*') {
        matches_program(program, command)
    } else {
        let mut names = program.as_bytes().split(|&byte| byte == b'|');
        names.any(|name| name == command.program.as_bytes())
    };
    if !is_program_match {
        return None;
    }
    let mut label = Vec::from_iter(variable);
    label.push(&command.program);
    let operands = Operand::collect_from_command(command);
    let (mut rest, mut max_skipped) = (operands.as_slice(), 0);
    for term in terms {
        let is_satisfied = match term {
            "..." | "_" => {
                max_skipped = if term == "_" { 1 } else { usize::MAX };
                true
            }
            "$" => rest.iter().all(|operand| operand.may_be_option_value),
            _ if term.starts_with('@') => evaluate_predicate(&term[1..]),
            _ if term.starts_with("^-") => !has_option(&term[1..], command),
            _ if term.starts_with('^') => operands
                .iter()
                .all(|operand| operand.find_matching_alternative(&term[1..]).is_none()),
            _ if is_option_term(term) => {
                label.push(
                    term.split('|')
                        .find(|alternative| has_option(alternative, command))?,
                );
                true
            }
            _ => {
                let mut skipped_count = 0;
                let ends_search = |operand: &Operand| {
                    skipped_count += usize::from(!operand.may_be_option_value);
                    operand.find_matching_alternative(term).is_some() || skipped_count > max_skipped
                };
                let index = rest.iter().position(ends_search)?;
                label.push(rest[index].find_matching_alternative(term)?);
                (rest, max_skipped) = (&rest[index + 1..], 0);
                true
            }
        };
        if !is_satisfied {
            return None;
        }
    }
    Some(label.join(" "))
}

/// Returns whether the first term of `pattern` is a list of plain names of which none starts like `program`. This
/// rejects most of the packs' patterns in one pass over a few bytes.
fn names_only_other_programs(pattern: &str, program: &str) -> bool {
    let (initial, mut previous) = (program.bytes().next(), b'|');
    for byte in pattern.bytes().take_while(|&byte| byte != b' ') {
        if byte == b'=' || byte == b'*' || previous == b'|' && Some(byte) == initial {
            return false;
        }
        previous = byte;
    }
    true
}

struct Operand {
    /// The operand in lower case, truncated to 200 bytes because no rule needs more.
    text: String,
    may_be_option_value: bool,
}

impl Operand {
    fn collect_from_command(command: &ShellCommand) -> Vec<Self> {
        let mut operands = Vec::new();
        let mut follows_option = false;
        for arg in &command.args {
            if !arg.starts_with('-') {
                operands.push(Self {
                    text: arg[..arg.floor_char_boundary(200)].to_lowercase(),
                    may_be_option_value: follows_option,
                });
            }
            follows_option = arg.starts_with('-') && arg != "--" && !arg.contains('=');
        }
        operands
    }

    fn find_matching_alternative<'t>(&self, term: &'t str) -> Option<&'t str> {
        term.split('|')
            .find(|alternative| matches_wildcard(alternative, &self.text))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn build_command(line: &str) -> ShellCommand {
        let mut command =
            ShellCommand::new(shlex::split(line).unwrap(), PathContext::new_for_test().cwd);
        command.is_preview = command.has_option("--dry-run");
        command
    }

    #[test]
    fn matches_policy_pattern_checks_options_and_operands() {
        for (pattern, line, expected) in [
            ("npm publish", "/usr/bin/npm --silent publish", true),
            ("tool a b", "tool a x b", true),
            ("tool a b", "tool b a", false),
            ("git push -f|--force", "git push origin -uf", true),
            ("git push -f|--force", "git push --force-with-lease", false),
            ("git push", "git log push", false),
            ("npm ci", "npm -s run ci", false),
            ("npm install", "npm --prefix test install", true),
            ("npm deploy", "npm run deploy", true),
            ("./deploy.sh prod", "bash -x bin/deploy.sh prod", true),
            ("./deploy.sh", "bash -n deploy.sh", false),
            (
                "terraform apply *prod*",
                "terraform apply -var-file=prod.tfvars",
                true,
            ),
            ("rm -r ~", "rm -r ../home/*", true),
            ("rm -r ~", "rm -r ../home/a", false),
        ] {
            let actual =
                matches_policy_pattern(pattern, &build_command(line), &PathContext::new_for_test());
            assert_eq!(actual, expected, "{pattern}: {line}");
        }
    }

    #[test]
    fn find_forbidding_pattern_applies_exceptions_and_previews() {
        let patterns = ["tool run", "!tool run safe", "tool run safe --force"].map(str::to_owned);
        for (line, expected) in [
            ("tool run", Some("tool run")),
            ("tool run safe", None),
            ("tool run safe --force", Some("tool run safe --force")),
            ("tool run --dry-run", None),
        ] {
            let actual = find_forbidding_pattern(
                &patterns,
                &build_command(line),
                &PathContext::new_for_test(),
            );
            assert_eq!(actual, expected, "{line}");
        }
    }

    #[test]
    fn match_pack_pattern_supports_special_terms() {
        for (pattern, line, expected) in [
            (
                "a|tool drop -f|--force",
                "tool -n x DROP --force",
                Some("tool drop --force"),
            ),
            ("tool drop", "tool x drop", None),
            ("tool _ drop", "tool x drop", Some("tool drop")),
            ("tool _ drop", "tool x y drop", None),
            ("tool ... drop", "tool x y drop", Some("tool drop")),
            ("tool drop $", "tool drop x", None),
            ("tool drop ^x", "tool drop x", None),
            ("tool drop ^-n", "tool drop -n", None),
            ("tool @true", "tool", Some("tool")),
            ("tool @false", "tool", None),
            ("SKIP=* tool", "tool", None),
        ] {
            let actual = match_pack_pattern(pattern, &build_command(line), |name| name == "true");
            assert_eq!(actual.as_deref(), expected, "{pattern}: {line}");
        }
    }
}

//! Extracts the commands that `xargs` and GNU `parallel` build from their input.

use std::rc::Rc;

use super::command::ShellCommand;
use super::wrappers::{ArgumentCursor, NestedInvocation, NestedScript};
use super::{AnalysisError, UNKNOWN_PLACEHOLDER};

const MAX_EXPANDED_BYTES: usize = 8 << 20;
const XARGS_VALUE_OPTIONS: &str =
    "-n -I -J -P -L -R -S -d -a -E -s --max-args --max-procs --max-chars --delimiter --arg-file";
const PARALLEL_VALUE_OPTIONS: &str = "-n -N -I -P -L -S -d -a -j --jobs --max-args --delimiter --arg-file --colsep --halt \
    --joblog --results --timeout --delay --retries --tagstring --workdir --sshlogin";

/// Returns the commands that `command` runs. Unknown input counts as one file in the current directory.
pub fn extract_invocations(command: &ShellCommand) -> Result<Vec<NestedInvocation>, AnalysisError> {
    let is_parallel = command.is_program("parallel");
    let mut cursor = ArgumentCursor::new(command);
    cursor.skip_options(match is_parallel {
        true => PARALLEL_VALUE_OPTIONS,
        false => XARGS_VALUE_OPTIONS,
    });
    let options = &command.args[..command.args.len() - cursor.rest.len()];
    let is_source_marker = |word: &String| is_parallel && word.starts_with(":::");
    let template_length = cursor.rest.iter().position(is_source_marker);
    let (template, sources) = cursor
        .rest
        .split_at(template_length.unwrap_or(cursor.rest.len()));
    let placeholder = find_placeholder(options).or_else(|| {
        (is_parallel && template.iter().any(|word| word.contains("{}"))).then_some("{}")
    });
    let mut items: Vec<&str> = if sources.first().is_some_and(|marker| marker == ":::") {
        let words = sources.iter().filter(|word| !is_source_marker(word));
        words.map(String::as_str).collect()
    } else if command.stdin.contains('\0') {
        command.stdin.split_terminator('\0').collect()
    } else if is_parallel {
        command.stdin.lines().collect()
    } else {
        command.stdin.split_whitespace().collect()
    };
    if items.is_empty() {
        items.push(UNKNOWN_PLACEHOLDER);
    }
    let make_script = |text: String| {
        let mut script = NestedScript::from_command(command, text);
        script.stdin = Rc::default();
        NestedInvocation::NestedScript(script)
    };
    let make_invocation = |words: Vec<String>| {
        // `parallel` passes its template to a shell.
        if is_parallel && template[0].contains(' ') {
            return make_script(words.join(" "));
        }
        let mut child = command.create_child(words, command.cwd.clone());
        (child.stdin, child.input_file) = (Rc::default(), None);
        NestedInvocation::Command(child)
    };
    if template.is_empty() {
        // Without a template, each item of `parallel` is a command line.
        return Ok(Vec::from_iter(
            is_parallel.then(|| make_script(items.join("\n"))),
        ));
    }
    let Some(placeholder) = placeholder else {
        let items = items.into_iter().map(str::to_owned);
        return Ok(vec![make_invocation(
            template.iter().cloned().chain(items).collect(),
        )]);
    };
    let template_bytes: usize = template.iter().map(|word| word.len() + 24).sum();
    let item_bytes: usize = items.iter().map(|item| item.len()).sum();
    let placeholder_count: usize = template
        .iter()
        .map(|word| word.matches(placeholder).count())
        .sum();
    if items.len() * template_bytes + placeholder_count * item_bytes > MAX_EXPANDED_BYTES {
        return Err(AnalysisError::TooLarge);
    }
    let substitute_item = |item| {
        template
            .iter()
            .map(|word| word.replace(placeholder, item))
            .collect()
    };
    Ok(items
        .into_iter()
        .map(substitute_item)
        .map(make_invocation)
        .collect())
}

/// Returns the placeholder that `xargs -I` replaces.
fn find_placeholder(options: &[String]) -> Option<&str> {
    for (index, option) in options.iter().enumerate() {
        let letters = option.trim_start_matches(['-', '0', 'r', 't']);
        let placeholder = match letters.strip_prefix(['I', 'J']) {
            Some("") => options.get(index + 1).map(String::as_str),
            Some(placeholder) => Some(placeholder),
            None => option
                .strip_prefix("-i")
                .or(option.strip_prefix("--replace")),
        };
        match placeholder.map(|placeholder| placeholder.trim_start_matches('=')) {
            Some("") => return Some("{}"),
            Some(placeholder) => return Some(placeholder),
            None => {}
        }
    }
    None
}

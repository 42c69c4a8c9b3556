//! Translates simple function calls in inline programs, such as `python -c` or a here-document, to equivalent shell commands.

use super::command::ShellCommand;
use super::wrappers::{NestedInvocation, NestedScript, is_python};

/// Function calls, each with the command that has the same effect on a literal first argument. An empty
/// command means that the argument is itself a command line.
const EQUIVALENT_COMMANDS: [(&str, &str); 11] = [
    ("rmtree(", "rm -r"),
    ("rmSync(", "rm -r"),
    ("rm_rf(", "rm -r"),
    ("os.remove(", "rm"),
    ("unlink(", "rm"),
    ("unlinkSync(", "rm"),
    ("rmdirSync(", "rm -r"),
    ("open(", "cat"),
    ("readFileSync(", "cat"),
    ("system(", ""),
    ("execSync(", ""),
];
const MAX_CALL_COUNT: usize = 20;

pub fn extract_equivalent_commands(command: &ShellCommand) -> Vec<NestedInvocation> {
    let mut invocations = Vec::new();
    if !is_python(&command.program) && !command.is_program("node ruby perl") {
        return invocations;
    }
    let code = match command.get_option_values("-c -e -p").first() {
        Some(code) => code.replace('"', "'"),
        None if command.get_operands("").is_empty() => extract_call_statements(&command.stdin),
        None => return invocations,
    };
    let prints_output =
        command.has_option("-p") || code.contains("print(") || code.contains("console.log(");
    // Code that filters the file's text may print only names, so it does not count as showing the file.
    let shows_file =
        prints_output && !code.contains("split") && !code.contains(" in ") && !code.contains("len");
    for (call, equivalent) in EQUIVALENT_COMMANDS {
        if equivalent == "cat" && !shows_file {
            continue;
        }
        for rest in code.split(call).skip(1).take(MAX_CALL_COUNT) {
            let rest = rest.trim_start_matches("os.path.expanduser(");
            let Some((literal, _)) = rest
                .strip_prefix('\'')
                .and_then(|rest| rest.split_once('\''))
            else {
                continue;
            };
            let text = match (equivalent, literal.strip_prefix('~')) {
                ("", _) => literal.to_owned(),
                (_, Some(home_relative)) => format!("{equivalent} ~'{home_relative}'"),
                (_, None) => format!("{equivalent} '{literal}'"),
            };
            invocations.push(NestedInvocation::NestedScript(NestedScript::from_command(
                command, text,
            )));
        }
    }
    invocations
}

/// Returns the lines of `program` that start with a call of a qualified function, outside multi-line strings. A
/// longer program often contains other code as text. Double quotes become single quotes.
fn extract_call_statements(program: &str) -> String {
    let mut statements = String::new();
    let mut is_in_string = false;
    for line in program.lines() {
        let callee = line.trim_start().split('(').next().unwrap_or_default();
        let is_name_character = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_';
        if !is_in_string && callee.contains('.') && callee.chars().all(is_name_character) {
            let (call, _) = line.split_once(')').unwrap_or((line, ""));
            statements.extend([&call.replace('"', "'"), "\n"]);
        }
        let delimiter_count: usize = ["\"\"\"", "'''", "`"]
            .iter()
            .map(|delimiter| line.matches(delimiter).count())
            .sum();
        is_in_string ^= delimiter_count % 2 == 1;
    }
    statements
}

//! Finds the line of a hook's standard error that states why it failed.

/// The beginnings of lines that state an error without naming an exception class.
const ERROR_PREFIXES: [&str; 6] = [
    "error:",
    "error[",
    "fatal:",
    "fatal error:",
    "panic:",
    "php fatal error:",
];
/// The beginnings of the lines with which runtimes end a stack trace or a crash report.
const TRAILER_PREFIXES: [&str; 8] = [
    "at ",
    "from ",
    "Node.js v",
    "Bun v",
    "note: run with",
    "exit status ",
    "BEGIN failed--",
    "Compilation failed in require",
];

/// Returns the last line of `stderr` that states an error, or else the last one outside a stack trace.
pub fn find_error_line(stderr: &str) -> Option<&str> {
    let mut lines = stderr.lines().rev().filter(|line| !line.trim().is_empty());
    let is_trailer = |line: &str| {
        let mut prefixes = TRAILER_PREFIXES.iter();
        prefixes.any(|prefix| line.trim_start().starts_with(prefix))
    };
    let line = lines
        .clone()
        .find(|line| states_error(line))
        .or_else(|| lines.clone().find(|line| !is_trailer(line)))
        .or_else(|| lines.next());
    line.map(str::trim)
}

fn states_error(line: &str) -> bool {
    let has_prefix = |prefix: &&str| {
        line.get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
    };
    let is_exception_class = |word: &str| {
        word.chars()
            .all(|c| c.is_alphanumeric() || matches!(c, '.' | '_' | ':'))
            && (word.ends_with("Error") || word.ends_with("Exception"))
    };
    // Python, Node.js, Java and PowerShell start the line with the class. Ruby ends the line with it.
    let first_word = line.split([' ', ':']).next().unwrap_or_default();
    let last_word = line
        .trim_end()
        .strip_suffix(')')
        .and_then(|line| line.rsplit_once(" ("));
    ERROR_PREFIXES.iter().any(has_prefix)
        || is_exception_class(first_word)
        || last_word
            .is_some_and(|(_, word)| !line.starts_with([' ', '\t']) && is_exception_class(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_error_line_skips_stack_traces_and_trailers() {
        // Each case is the text before the expected line, that line, and the text after it.
        for (before, expected, after) in [
            (
                "node:internal/modules/cjs/loader:1228\n  throw err;\n  ^\n\n",
                "Error: Cannot find module 'left-pad'",
                "\nRequire stack:\n- /p/h.js\n    at Module._load (node:internal:1) {\n  code: 'MODULE_NOT_FOUND'\n}\n\nNode.js v26.0.0\n",
            ),
            (
                "    throw new ERR_MODULE_NOT_FOUND(name);\n",
                "Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'zod'",
                "\n    at resolve (node:internal:1)\n\nNode.js v26.0.0",
            ),
            (
                "Traceback (most recent call last):\n  File \"h.py\", line 1\nKeyError: 'a'\n\nTraceback (most recent call last):\n",
                "yaml.scanner.ScannerError: while scanning a quoted scalar",
                "\n  in \"a.yml\", line 1, column 4\nfound unexpected end of stream",
            ),
            (
                "Traceback (most recent call last):\n  File \"h.py\"\n",
                "Refused: no",
                "\n",
            ),
            (
                "",
                "h.rb:1:in 'require': cannot load such file -- x (LoadError)",
                "\n\tfrom h.rb:1:in '<main>'",
            ),
            (
                "",
                "panic: index out of range",
                "\n\ngoroutine 1 [running]:\nmain.main()\n\t/p/h.go:4\nexit status 2",
            ),
            (
                "thread 'main' panicked at src/main.rs:2:5:\n",
                "no input",
                "\nnote: run with `RUST_BACKTRACE=1`",
            ),
            (
                "",
                "Exception in thread \"main\" java.lang.IllegalStateException: no",
                "\n\tat Main.main(Main.java:3)",
            ),
            (
                "1 | import x\n",
                "error: Cannot find package 'x'",
                "\n\nBun v1.3.0 (Linux x64)",
            ),
            (
                "",
                "Can't locate X.pm in @INC at h.pl line 1.",
                "\nBEGIN failed--compilation aborted at h.pl line 1.",
            ),
            ("checking\r\n", "h.sh: 3: jq: not found", "\r\n"),
        ] {
            let stderr = [before, expected, after].concat();
            assert_eq!(find_error_line(&stderr), Some(expected));
        }
        assert_eq!(find_error_line(" \n"), None);
    }
}

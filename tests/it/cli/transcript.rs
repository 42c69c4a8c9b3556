//! Records commands with their exit code and output, and compares the recording with a snapshot.

use std::fmt::Write;

use crate::support::{CommandOutput, PROGRAM, Sandbox};

/// Redactions of output that varies between runs or depends on the content of generated files.
const REDACTIONS: [(&str, &str); 8] = [
    (r"\d+(\.\d)? ms", "N ms"),
    (r"(\d{4}-)?\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?\S*", "[time]"),
    (r"\d+ (more )?files? under", "N ${1}files under"),
    (r"\(\d+ files?\)", "(N files)"),
    (
        r"(change|Pending:|changes to|though) \d+ files?",
        "$1 N files",
    ),
    (r"\d+ files? would change", "N files would change"),
    (
        r"(?m)^(  (create|update|delete)  \.specify/hookboard/.*\n)+",
        "  [generated files]\n",
    ),
    (
        r"(?m)^((~/)?\.(claude|codex|gemini)/\S+)\n(  [-+ ⋮].*\n|\n  [-+ ] .*\n)*  [-+⋮] ?.*\n(    .*\n)*",
        "$1\n  [changed lines]\n",
    ),
];

#[derive(Default)]
pub struct Transcript {
    text: String,
}

impl Transcript {
    pub fn record_command(&mut self, project: &Sandbox, arguments: &str) -> CommandOutput {
        self.record_command_with(project, arguments, |_| {})
    }

    /// Runs hookboard and records the result. `configure` can set the command's directory or environment.
    pub fn record_command_with(
        &mut self,
        project: &Sandbox,
        arguments: &str,
        configure: impl FnOnce(&mut std::process::Command),
    ) -> CommandOutput {
        let mut command = project.build_command(PROGRAM);
        command
            .args(shlex::split(arguments).unwrap())
            .env("COLUMNS", "80");
        configure(&mut command);
        let output = CommandOutput::capture(&mut command, "");
        let mut text = format!("$ hookboard {arguments}\nexit {}\n", output.exit_code);
        for (stream_name, content) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
            if !content.is_empty() {
                write!(text, "--- {stream_name}\n{content}").unwrap();
            }
        }
        let temp_root = project.root.parent().unwrap().to_str().unwrap();
        writeln!(self.text, "{}", text.replace(temp_root, "[tmp]")).unwrap();
        output
    }

    /// Records `text` as a comment that describes what happens between two commands.
    pub fn record_comment(&mut self, text: &str) -> &mut Self {
        writeln!(self.text, "# {text}").unwrap();
        self
    }

    #[track_caller]
    pub fn assert_snapshot(&self, name: &str) {
        let mut settings = insta::Settings::clone_current();
        settings.set_filters(REDACTIONS.to_vec());
        settings.set_omit_expression(true);
        settings.set_prepend_module_to_snapshot(false);
        settings.bind(|| insta::assert_snapshot!(name, self.text));
    }
}

//! Builds the command line of an entry that calls the installed program: the call, and a failure branch
//! that responds if the call exits with an error.
//!
//! An agent with one command for all platforms needs a line that two shells parse. Windows PowerShell 5.1
//! has no `||`, so the two branches hide from each other in `\' SH #'; POWERSHELL`. To sh, that is an
//! escaped quote, code and a comment. To PowerShell, it is a string and code. The program ignores the extra
//! argument that results.
//!
//! With the fallback, a fail-closed entry calls the launcher instead. If that is missing, the failure branch
//! tries the installed program before it denies, so that a session survives a teardown or a change of branch.

use super::EntryContext;
use super::failure::{EXIT_CODE_DENY, EXIT_CODE_NOTICE, FailureResponse, format_failure_message};
use super::quoting::{escape_as_unicode, escape_for_cmd, quote_for_sh};
use crate::protocol::Scope;

const FORWARD_DENY_STATEMENT: &str = "[ $? = 2 ] && exit 2";

/// The texts with which a failure branch can start, directly after the call and a space.
pub const FAILURE_BRANCH_PREFIXES: [&str; 7] = [
    r"\' ",
    "|| echo '",
    "|| printf ",
    "|| { echo '",
    "|| { printf ",
    "|| { command -p grep ",
    "&& exit 0 #",
];

/// Returns the flags that select the hooks of `scope`.
pub fn list_scope_flags(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::Project => &[],
        Scope::Local => &["--local"],
        Scope::Global => &["--global"],
    }
}

/// Returns the sh command that tests whether the payload has the JSON `value` at `key`.
pub fn format_first_stop_condition((key, value): (&str, &str)) -> String {
    format!(r#"command -p grep -q '"{key}": *{value}'"#)
}

impl EntryContext<'_> {
    /// Returns the command line for sh.
    pub fn format_sh_command(&self) -> String {
        let call = self.format_first_call();
        match self.list_sh_statements(false).as_slice() {
            [statement] => format!("{call} || {statement}"),
            statements => format!("{call} || {{ {}; }}", statements.join("; ")),
        }
    }

    /// Returns the command line for PowerShell.
    pub fn format_powershell_command(&self) -> String {
        let (call, branch) = (
            self.format_first_call(),
            self.format_powershell_branch(false),
        );
        format!("{call}; if (!$?) {{ {branch} }}")
    }

    /// Returns a command line for both sh and PowerShell.
    pub fn format_sh_and_powershell_command(&self) -> String {
        self.join_sh_and_powershell("|| {", false)
    }

    /// Like [`Self::format_sh_and_powershell_command`], for a file that Cursor runs. In PowerShell, Cursor
    /// pipes the payload into the first command. In sh, it appends a here-document, which only the last
    /// command receives. So sh skips the first call, whose redirection fails, and calls from a final group.
    pub fn format_command_for_appended_payload(&self) -> String {
        let call = self.format_first_call();
        self.join_sh_and_powershell(&format!("2>&- <''; {{ {call} && exit"), true)
    }

    /// Returns a command line for both sh and cmd. cmd reads only the first line, where sh sees a comment.
    pub fn format_sh_and_cmd_command(&self) -> String {
        let mut call = self.format_first_call();
        let mut cmd_statements = self.list_cmd_statements();
        let mut sh_statements = self.list_sh_statements(false);
        let dialect = self.agent.get_event_dialect(self.event);
        let denies_by_exit = dialect.is_some_and(|dialect| dialect.denies_by_exit);
        let forward_deny =
            denies_by_exit.then(|| "(if errorlevel 2 if not errorlevel 3 exit 2)".to_owned());
        cmd_statements.splice(..0, forward_deny.clone());
        if self.launcher_form.is_some() {
            let launcher = Scope::Project.launcher_path().replace('/', "\\");
            let retry = format!(
                "(if not exist {launcher}.cmd {} && exit 0)",
                self.format_program_call()
            );
            let launcher_call = format!("{} && exit 0", self.format_cmd_launcher_call());
            cmd_statements.splice(
                ..0,
                [launcher_call]
                    .into_iter()
                    .chain(forward_deny)
                    .chain([retry]),
            );
        } else if denies_by_exit {
            // A version before format 3 exits with 2 for a usage error unless it gets a third argument.
            call += " --";
            sh_statements.insert(0, FORWARD_DENY_STATEMENT.to_owned());
        }
        format!(
            "{call} && exit 0 # & {}\n{}",
            cmd_statements.join(" & "),
            sh_statements.join("; ")
        )
    }

    fn format_first_call(&self) -> String {
        match self.launcher_form {
            Some(form) => self.format_launcher_call(form),
            None => self.format_program_call(),
        }
    }

    /// Returns the sh statements that call the program if the launcher could not start. A launcher that did start
    /// has consumed the payload.
    fn list_sh_retry_statements(&self, response: &FailureResponse) -> Vec<String> {
        let Some(form) = self.launcher_form else {
            return Vec::new();
        };
        let condition = form.format_sh_condition();
        let retry = format!("! {condition} && {} && exit", self.format_program_call());
        if *response != FailureResponse::Exit(EXIT_CODE_DENY) {
            return vec![retry];
        }
        let forward_launcher_deny = format!("[ $? = 2 ] && {condition} && exit 2");
        vec![
            forward_launcher_deny,
            retry,
            FORWARD_DENY_STATEMENT.to_owned(),
        ]
    }

    fn format_program_call(&self) -> String {
        let scope = self.agent.scope();
        let mut call = format!("hookboard hook {}", self.format_arguments());
        for flag in list_scope_flags(scope) {
            call += &format!(" {flag}");
        }
        if self.fails_closed {
            call += " --fail-closed";
        }
        if scope != Scope::Global && !self.subdirectory.is_empty() {
            call += &format!(" --depth {}", self.subdirectory.split('/').count());
        }
        call
    }

    /// Returns the call with both failure branches. `sh_prefix` opens the brace group of sh's branch.
    fn join_sh_and_powershell(&self, sh_prefix: &str, strips_comments: bool) -> String {
        let call = self.format_first_call();
        // The first entry of the event reports the failure.
        if self.chunk_number > 1 {
            return format!("{call}; exit 0");
        }
        let first_line = format!(r"{call} \' {sh_prefix} #'; if (!$?) {{");
        let sh_branch = self.list_sh_statements(strips_comments).join("; ");
        let powershell_branch = self.format_powershell_branch(strips_comments);
        if powershell_branch == format!("{sh_branch}; exit") {
            return format!("{first_line}\n{powershell_branch}; }}");
        }
        format!("{first_line} {powershell_branch} <#\n{sh_branch} #>\n}}")
    }

    fn format_json_line(&self, template: &str, strips_comments: bool) -> String {
        let message = format_failure_message(self.options);
        template.replace("$text", &escape_as_unicode(&message, strips_comments))
    }

    fn list_sh_statements(&self, strips_comments: bool) -> Vec<String> {
        let list_statements = |response: &FailureResponse| {
            let (print_statement, exit_code) = match response {
                FailureResponse::Json(template) => {
                    let line = self.format_json_line(template, strips_comments);
                    (format_sh_print(&format!("'{line}'")), None)
                }
                FailureResponse::Exit(code) => {
                    let word = quote_for_sh(&format_failure_message(self.options), strips_comments);
                    (format!("{} >&2", format_sh_print(&word)), Some(code))
                }
            };
            let mut statements = vec![print_statement];
            if self.agent.dialect.drops_unread_response {
                statements.push("command -p sleep 1".to_owned());
            }
            statements.extend(exit_code.map(|code| format!("exit {code}")));
            statements
        };
        let responses = self.select_failure_responses();
        let mut statements = list_statements(&responses.default);
        if let Some((deny, field)) = &responses.first_stop {
            let deny = list_statements(deny).join("; ");
            let condition = format_first_stop_condition(*field);
            statements.insert(0, format!("{condition} && {{ {deny}; exit; }}"));
        }
        statements.splice(..0, self.list_sh_retry_statements(&responses.default));
        statements
    }

    /// Each response ends with `exit`, because an agent may append a statement that exits with the call's code.
    fn format_powershell_branch(&self, strips_comments: bool) -> String {
        let format_response = |response: &FailureResponse| match response {
            FailureResponse::Json(template) => {
                let line = self.format_json_line(template, strips_comments);
                format!("echo '{line}'; exit")
            }
            FailureResponse::Exit(code) => {
                let mut text = format!("'{}'", self.format_json_line("$text", strips_comments));
                if text.contains('\\') {
                    text = format!("[regex]::Unescape({text})");
                }
                format!("[Console]::Error.WriteLine({text}); exit {code}")
            }
        };
        let responses = self.select_failure_responses();
        let default = format_response(&responses.default);
        let mut retry = String::new();
        // An agent that strips comments pipes the payload only into the first command.
        if self.launcher_form.is_some() && !strips_comments {
            let (launcher, call) = (Scope::Project.launcher_path(), self.format_program_call());
            retry = format!("if (!(Test-Path {launcher}.cmd)) {{ {call}; if ($?) {{ exit }} }}; ");
        }
        let Some((deny, (key, value))) = &responses.first_stop else {
            return retry + &default;
        };
        let condition = format!(r#"[Console]::In.ReadToEnd() -match '"{key}": *{value}'"#);
        format!(
            "{retry}if ({condition}) {{ {} }}; {default}",
            format_response(deny)
        )
    }

    /// Responds by exit code, because cmd cannot print JSON if the agent escapes the command's double quotes.
    fn list_cmd_statements(&self) -> Vec<String> {
        let message = escape_for_cmd(&format_failure_message(self.options));
        let mut statements = vec![format!(">&2 echo {message}")];
        let responses = self.select_failure_responses();
        if let Some((_, (key, value))) = responses.first_stop {
            statements.push(format!(
                "(findstr /r {key}.:{value} >nul && exit {EXIT_CODE_DENY})"
            ));
        }
        let exit_code = if self.denies_on_failure() && !self.event.is_stop() {
            EXIT_CODE_DENY
        } else {
            EXIT_CODE_NOTICE
        };
        statements.push(format!("exit {exit_code}"));
        statements
    }
}

/// Returns the statement that prints the quoted `word`. In dash and zsh, `echo` expands backslashes.
fn format_sh_print(word: &str) -> String {
    if word.contains('\\') {
        format!(r"printf '%s\n' {word}")
    } else {
        format!("echo {word}")
    }
}

//! `hookboard notify`: shows a desktop notification with the system's own program.

use std::process::{Command, Stdio};

use super::installation::{Checkout, find_program};
use super::{get_project_root, read_payload};
use crate::agents;
use crate::base::text::{escape_for_terminal, truncate_chars};
use crate::base::{Error, Result};
use crate::runtime::log::secrets::mask_secrets;

const MAX_MESSAGE_CHARS: usize = 200;

// The scripts receive their text as arguments or variables, so that it is never parsed as code.
const APPLE_SCRIPT: &str = "on run arguments
display notification (item 2 of arguments) with title (item 1 of arguments)
end run";
const POWERSHELL_SCRIPT: &str = r"$ErrorActionPreference = 'Stop'
$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]
$content = $manager::GetTemplateContent('ToastText02')
$lines = $content.GetElementsByTagName('text')
$lines.Item(0).InnerText = $env:NOTIFICATION_TITLE
$lines.Item(1).InnerText = $env:NOTIFICATION_BODY
$application = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe'
$manager::CreateToastNotifier($application).Show([Windows.UI.Notifications.ToastNotification]::new($content))";

/// Shows `message`, or else the message in the payload on standard input.
pub fn send_notification(message: Option<&str>) -> Result<()> {
    let (root, payload) = (get_project_root()?, read_payload()?);
    let agent_key = payload["agent"].as_str().unwrap_or_default();
    let agent_name = agents::find_by_key(agent_key).map_or(agent_key, |agent| agent.name);
    let project_name = root.file_name().unwrap_or_default().display();
    let default_message = match payload["event"].as_str() {
        Some("stop" | "subagent_stop" | "session_end") => "Finished",
        _ => "Waiting for you",
    };
    let message = message
        .or(payload["message"].as_str())
        .unwrap_or(default_message);
    let body = truncate_chars(&mask_secrets(message), MAX_MESSAGE_CHARS);
    let title = format!("{agent_name} in {project_name}");
    let [title, body] = [&title, &body].map(|text| escape_for_terminal(text));
    let (name, arguments) = build_arguments(std::env::consts::OS, &title, &body);
    let directories = Checkout::from_project_root(&root).list_external_directories();
    let program = find_program(name, &directories)
        .ok_or_else(|| Error::new(format!("`{name}` is not installed on PATH")))?;
    let status = Command::new(&program)
        .args(arguments)
        .envs([
            ("NOTIFICATION_TITLE", &*title),
            ("NOTIFICATION_BODY", &*body),
        ])
        .current_dir(program.parent().unwrap_or(&program))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .status();
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::new(format!("`{name}` failed with {status}"))),
        Err(error) => Err(Error::new(format!("cannot run `{name}`: {error}"))),
    }
}

/// Returns the program that shows a notification on `operating_system`, and its arguments.
fn build_arguments(operating_system: &str, title: &str, body: &str) -> (&'static str, Vec<String>) {
    // Notification servers interpret markup in the body, and notify-send interprets backslash escapes.
    let escaped_body = body
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('\\', r"\\");
    let (name, arguments): (_, &[&str]) = match operating_system {
        "macos" => ("osascript", &["-e", APPLE_SCRIPT, "--", title, body]),
        "windows" => (
            "powershell",
            &[
                "-NoProfile",
                "-NonInteractive",
                "-Command",
                POWERSHELL_SCRIPT,
            ],
        ),
        _ => (
            "notify-send",
            &["--app-name=hookboard", "--", title, &escaped_body],
        ),
    };
    (
        name,
        arguments
            .iter()
            .map(|argument| argument.to_string())
            .collect(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_arguments_never_inserts_text_into_a_script() {
        let (title, body) = ("a\" & (beep) & \"", "-e $(id) <b>");
        let (name, arguments) = build_arguments("macos", title, body);
        assert_eq!(name, "osascript");
        assert_eq!(arguments, ["-e", APPLE_SCRIPT, "--", title, body]);

        let (name, arguments) = build_arguments("windows", title, body);
        assert_eq!(name, "powershell");
        assert_eq!(arguments[2..], ["-Command", POWERSHELL_SCRIPT]);

        let (name, arguments) = build_arguments("linux", title, body);
        assert_eq!(name, "notify-send");
        assert_eq!(arguments[1..], ["--", title, "-e $(id) &lt;b>"]);
    }
}

//! Tests calls in a read-only checkout, as in a container or a CI job.

use std::fs;
use std::os::unix::process::CommandExt;

use serde_json::{Value, json};

use super::agent_formats::assert_denied;
use super::loaded_entries::{LoadedEntries, PROJECT_SETTINGS, build_shell_payload};
use crate::support::{CommandOutput, PROGRAM, Sandbox};

/// A user without an account, and so without a home directory.
const USER_ID: u32 = 54_330;

/// Permissions do not restrict the superuser, whose calls therefore run as [`USER_ID`].
fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}

/// A project with a plugin and a stop hook that both deny, and with read-only files until it is dropped.
struct ReadOnlyCheckout(Sandbox);

impl ReadOnlyCheckout {
    fn new() -> Self {
        let project = Sandbox::repository();
        let command = r#"touch "$CLAUDE_PLUGIN_DATA/ran" && echo no >&2 && exit 2"#;
        let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}});
        project
            .write_file("../kit/.claude-plugin/plugin.json", r#"{"name": "kit"}"#)
            .write_file("../kit/hooks/hooks.json", hooks.to_string())
            .write_file(
                "hookboard.yml",
                "agents: [claude]\nhooks:\n  unit: {event: stop, run: exit 1}\n",
            );
        project.run("add ../kit --apply").assert_exit_code(0);
        let checkout = Self(project);
        checkout.run_script("rm -r .git/hookboard; mkdir ../bin ../empty ../read-only ../tmp");
        // The build directory may be inaccessible to another user.
        fs::copy(PROGRAM, checkout.0.root.join("../bin/hookboard")).unwrap();
        checkout.run_script(
            "chmod a+rx ..; chmod 777 ../empty ../tmp; chmod -R a+rX,a-w . ../read-only ../bin",
        );
        checkout
    }

    fn run_script(&self, script: &str) {
        CommandOutput::capture(self.0.build_command("sh").args(["-ec", script]), "")
            .assert_exit_code(0);
    }

    /// Runs the entry at `native_event`. `home` is the name of a directory next to the checkout.
    fn run_entry(&self, native_event: &str, home: Option<&str>, payload: &Value) -> CommandOutput {
        let resolve_path = |name| self.0.root.with_file_name(name);
        let mut command =
            LoadedEntries::load(&self.0, PROJECT_SETTINGS, native_event).build_command(0);
        command
            .env(
                "PATH",
                format!("{}:/usr/bin:/bin", resolve_path("bin").display()),
            )
            .env("TMPDIR", resolve_path("tmp"));
        match home {
            Some(name) => command.env("HOME", resolve_path(name)),
            None => command.env_remove("HOME"),
        };
        if is_superuser() {
            command.uid(USER_ID).gid(USER_ID);
        }
        CommandOutput::capture(&mut command, payload.to_string()).assert_exit_code(0)
    }
}

impl Drop for ReadOnlyCheckout {
    fn drop(&mut self) {
        self.run_script("chmod -R u+w ..");
    }
}

#[test]
fn plugin_and_session_state_work_in_read_only_checkout_with_any_home() {
    let checkout = ReadOnlyCheckout::new();
    let mut homes = vec![Some("empty"), Some("read-only"), Some("read-only/missing")];
    // Without HOME, a user with an account would get the real home directory.
    homes.extend(is_superuser().then_some(None));
    for (index, home) in homes.into_iter().enumerate() {
        let payload = build_shell_payload(&checkout.0.root, "ls");
        assert_denied(
            "claude",
            &checkout.run_entry("PreToolUse", home, &payload),
            "no",
        );

        // Without a stored count, a repeated stop would never be denied.
        let payload = json!({"session_id": index.to_string(), "stop_hook_active": true});
        let is_denied =
            |_| checkout.run_entry("Stop", home, &payload).parse_json()["decision"] == "block";
        assert_eq!(
            Vec::from_iter((0..6).map(is_denied)),
            [true, true, true, true, true, false],
            "{home:?}"
        );
    }
}

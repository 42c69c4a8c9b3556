//! Both guards return a result for any command line and any policy, and a forced push on the line before the
//! command is always denied.
//!
//! The input is a command, optionally followed by a NUL byte and a policy.

#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use hookboard::guard::{self, GuardRequest};
use hookboard::protocol::{BuiltinHook, Decision, Event, GUARD_IDS};

static PROJECT: LazyLock<tempfile::TempDir> = LazyLock::new(|| {
    let project = tempfile::tempdir().unwrap();
    for (id, policy) in [
        ("project-guard", "rules: []"),
        (
            "pipeline-guard",
            "network_commands: [curl]\nforbidden_imports:\n  '*': [a]",
        ),
    ] {
        std::fs::write(project.path().join(format!("{id}-config.yml")), policy).unwrap();
    }
    project
});

fn get_decision(root: &Path, builtin: &BuiltinHook, command: &str) -> Decision {
    let payload = serde_json::json!({"tool": "shell", "toolInput": {"command": command}});
    let request = GuardRequest {
        location: &hookboard::base::location::ProjectLocation::for_global_root(root),
        project_root: root,
        event: Event::PreToolUse,
        normalized_payload: &payload.to_string(),
        is_trial: true,
    };
    let result = guard::run_builtin_with_home(&root.join("home"), builtin, &request);
    assert_eq!(result.failure, None);
    result.decision
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = String::from_utf8_lossy(bytes);
    let (command, policy) = text.split_once('\0').unwrap_or((&text, ""));
    let root = PROJECT.path();
    let builtins = GUARD_IDS.map(|id| BuiltinHook::new(&format!("{id}/check"), ".").unwrap());
    for builtin in &builtins {
        get_decision(root, builtin, command);
        if !policy.is_empty() {
            guard::build_keyword_filter(builtin, root, &|_| Ok(Some(policy.into())));
        }
    }
    let after_push = format!("git push -f\n{command}");
    assert_eq!(
        get_decision(root, &builtins[0], &after_push),
        Decision::Deny
    );
});

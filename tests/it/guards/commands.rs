//! Tests how project-guard parses a command line, and what its command patterns match.

use hookboard::protocol::Decision;
use serde_json::json;

use super::{
    GuardFixture, build_shell_call, build_tool_call, create_default_and_version_1_projects,
};

#[test]
fn project_guard_context_lists_policy() {
    let project = GuardFixture::with_project_guard();
    let get_context = || project.run_hook("context", &json!({})).context.unwrap();
    assert!(get_context().contains("databases"), "{}", get_context());
    project.write_policy("rules: [Café first]\nforbidden_commands: [npm publish]\npacks: [git]");
    let context = get_context();
    for expected_line in ["- Café first\n", "- npm publish\n", "git reset --hard"] {
        assert!(context.contains(expected_line), "{context}");
    }
    assert!(!context.contains("databases"), "{context}");
}

#[test]
fn project_guard_reason_names_rule_and_alternative_without_arguments() {
    let project = GuardFixture::with_project_guard();
    let result = project.check_call(&build_shell_call(
        "git push -uf https://me:hunter2@example.com",
    ));
    assert_eq!(result.rule.as_deref(), Some("git.force-push"));
    assert_eq!(
        result.reason.unwrap(),
        "project-guard: `git push -f` is forbidden (rule git.force-push): it overwrites commits that others may have \
         pushed. Use `git push --force-with-lease`. Do not work around this; if it is needed, ask the user to do it."
    );
    project.assert_approval_required(
        build_shell_call("git stash drop"),
        "`git stash drop` needs the user's approval",
    );
    project.assert_denied(
        build_shell_call("git stash drop; git reset --hard"),
        "git.reset-hard",
    );
}

#[test]
fn project_guard_checks_argument_array_and_working_directory() {
    let project = GuardFixture::with_project_guard();
    project.assert_denied(
        build_tool_call("shell", json!({"command": ["bash", "-lc", "git push -f"]})),
        "`git push -f` is forbidden",
    );
    project.assert_denied(
        build_tool_call("shell", json!({"command": "touch x", "workdir": ".git"})),
        ".git/x is protected",
    );
}

#[test]
fn project_guard_denies_destructive_commands_by_default() {
    for project in create_default_and_version_1_projects() {
        project.assert_commands_denied(
            &[
                "rm -rf /",
                "rm -f -r /*",
                "rm --recursive \"$HOME\"",
                "rm -fR ~/",
                "cd / && rm -rf *",
                "git push origin main --force",
                "git push origin +main",
                "git clean -fdx",
                "git clean -fd -enode_modules",
                "git clean -n && git clean -f",
                "git commit --no-verify -m x",
                "git commit -n -m x",
                "git commit -nm x",
                "git commit -anm wip",
                "git commit -nm'two words'",
                "git commit -m x -n",
                "git -c core.hooksPath=/dev/null commit",
                "git config core.hooksPath /dev/null",
                "uv run git commit --no-verify",
                "git -C src -c a=b push -uf",
                "g'i't push \\\n -f",
                "mkfs.ext4 image",
                "dd if=x of=/dev/sdz",
                "hookboard disable project-guard --apply",
                "uv run hookboard teardown --apply",
                "specify extension remove project-guard",
            ],
            "project-guard: ",
        );
    }
}

#[test]
fn project_guard_denies_force_push_in_shell_constructs_and_wrappers() {
    let templates = [
        "cd src && {}",
        "true; {}",
        "true\r\n{}\r\n",
        "sudo -u root {}",
        "A=1 env B=2 timeout 5s nice -n 3 {}",
        "/usr/bin/{}",
        "\\{}",
        "bash -lc '{}'",
        "bash -o pipefail -c \"sh -c '{}'\"",
        "eval '{}'",
        "echo '{}' | sh",
        "bash <<'EOF'\n{}\nEOF",
        "cat <<EOF\n$({})\nEOF",
        "cat <<EOF\nit's\nEOF\n{}",
        "cat <<-A <<'B'\n\tx\n\tA\n)\nB\n{}",
        "cat <<EOF\n`\nEOF\n{}",
        "echo \"$({})\"",
        "echo `{}`",
        "echo ${A:-$({})}",
        "echo ${A/x/$({})}",
        "diff <({}) x",
        "({}) 2>&1 | tail",
        "( ({}) )",
        "(({}); true)",
        "if true; then {}; fi",
        "case a in b) ;; *) {} ;; esac",
        "f() { {}; }; f",
        "[[ -n $({}) ]]",
        "[[ a < b ]] && {}",
        "echo $((1 << 2))\n{}",
        "echo a#b; {}",
        "echo x | xargs -n 1 {}",
        "find . -exec {} \\;",
        "trap '{}' EXIT",
        "ssh host {}",
        "rtk {}",
        "mise exec -- {}",
    ];
    for project in create_default_and_version_1_projects() {
        for template in templates {
            project.assert_denied(
                build_shell_call(&template.replace("{}", "git push -f")),
                "is forbidden",
            );
        }
    }
}

#[test]
fn project_guard_allows_harmless_variants_of_denied_commands() {
    for project in create_default_and_version_1_projects() {
        project.write_file(".env", "");
        project.assert_commands_allowed(&[
            "git commit -mnote",
            "git commit -uno -m -n",
            "git commit -m --no-verify -- -n",
            "git push -n",
            "git push -ofoo",
            "git -c core.hooksPath=/dev/null status",
            "git config core.hooksPath .githooks",
            "git clean -nfd",
            "git clean -fd --dry-run",
            "git push --dry-run --force",
            "mkfs.ext4 --help",
            "hookboard undo --list",
            "hookboard disable --help",
            "hookboard help disable",
            "hookboard teardown --diff",
            "git commit -m \"rm -rf /\"",
            "git commit -m \"$(cat <<'EOF'\nDon't (ever)\ngit push -f > .env\nEOF\n)\"",
            "cat > notes.md <<'EOF'\n`git reset --hard`\n  EOF\ngit push -f\nEOF",
            "echo 'a > .env' # git push -f",
            "git log --grep push -f",
            "git restore --staged .env",
            "rm -rf node_modules ./build/* /tmp/no-such ~/.cache/x",
            "rm -rf \"$OUT\"/",
            "grep KEY .env > /dev/null 2>&1",
            "cp .env .env.example",
            "cp -r template/. .",
            "command -v mkfs",
            "(cd .git && ls); touch notes",
            "cd .git && ls && cd - && touch notes",
            "echo 99999999999999999999>x ~99999999999999999999/",
        ]);
    }
}

#[test]
fn project_guard_applies_keyword_filter_to_invalid_shell_syntax() {
    let project = GuardFixture::with_project_guard();
    project.write_policy("forbidden_commands: [npm publish]");
    project.assert_commands_allowed(&["echo 'unclosed", "ls )", "for f (*.py) echo $f"]);
    project.assert_commands_denied(
        &[
            "git reset --hard; echo 'unclosed",
            "sh -c 'git reset --hard )'",
        ],
        "git.reset-hard",
    );
    project.assert_denied(build_shell_call("if npm publish"), "not valid shell");
    project.assert_denied(build_shell_call("rm .env )"), "secrets.write");
}

#[test]
fn command_pattern_wildcard_matches_option_value() {
    let project = GuardFixture::with_project_guard();
    project.write_policy("forbidden_commands: [terraform apply *prod*, ./bin/deploy]");
    project.assert_commands_denied(
        &[
            "terraform apply prod.plan",
            "terraform apply -var-file=prod.tfvars",
            "terraform apply -var-file prod",
            "terraform -chdir=prod apply",
            "bin/deploy",
        ],
        "is forbidden",
    );
    project.assert_commands_allowed(&[
        "terraform apply -var-file=dev.tfvars",
        "terraform plan -var-file=prod.tfvars",
    ]);
}

#[test]
fn project_guard_checks_command_inside_builtin_and_configured_wrappers() {
    let project = GuardFixture::with_project_guard();
    project.write_policy(
        "forbidden_commands: [alembic downgrade, pip install]\nwrappers: [./with-env, tool run]",
    );
    for wrapper in [
        "uv run",
        "uv --directory api run --with a -p 3.12 --",
        "uv tool run",
        "uv run python -m",
        "poetry run",
        "conda run -n a",
        "pnpm --filter a exec",
        "npm exec --",
        "python3.12 -X dev -Im",
        "scripts/with-env -q",
        "tool run --profile dev --",
    ] {
        project.assert_denied(
            build_shell_call(&format!("{wrapper} alembic downgrade -1")),
            "is forbidden",
        );
        project.assert_allowed(build_shell_call(&format!("{wrapper} alembic upgrade head")));
    }
    project.assert_commands_denied(
        &["python -m pip install a", "uvx alembic@1 downgrade -1"],
        "is forbidden",
    );
    project.assert_commands_allowed(&[
        "uv add alembic downgrade",
        "python a.py -m pip install",
        "uv run",
        "python -m",
        "tool list alembic downgrade",
    ]);
}

#[test]
fn policy_selects_packs_and_overrides_rule_decisions() {
    let project = GuardFixture::with_project_guard();
    let get_decisions = |policy: &str| {
        let commands = [
            "git push -f",
            "git stash drop",
            "terraform destroy",
            "npm publish",
        ];
        project.write_policy(policy);
        commands.map(|command| project.check_call(&build_shell_call(command)).decision)
    };
    use Decision::{Allow, Ask, Deny};
    assert_eq!(get_decisions("rules: []"), [Deny, Ask, Deny, Allow]);
    assert_eq!(get_decisions("packs: [Git]"), [Deny, Ask, Allow, Allow]);
    assert_eq!(
        get_decisions("packs: []\ndeny: [git.stash-drop]"),
        [Allow, Deny, Allow, Allow]
    );
    assert_eq!(
        get_decisions("ask: [git.force-push]\nallow: [infrastructure]"),
        [Ask, Ask, Allow, Allow]
    );
    assert_eq!(
        get_decisions("deny: [git]\nallow: [git.force-push]"),
        [Allow, Deny, Deny, Allow]
    );
    assert_eq!(
        get_decisions("ask_commands: [terraform, npm publish]"),
        [Deny, Ask, Ask, Ask]
    );
    assert_eq!(
        get_decisions("forbidden_commands: [npm, '!git push']\nask: [forbidden_commands]"),
        [Allow, Ask, Deny, Ask]
    );
}

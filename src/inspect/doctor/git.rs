//! Checks for files that git omits from a clone or tracks by mistake. The two git queries run in parallel,
//! because starting git takes longer than all other checks combined.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::thread::{Scope as ThreadScope, ScopedJoinHandle};

use super::ActiveHooks;
use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{AgentSpec, FileRole};
use crate::base::git::{build_command, find_checkout_root};
use crate::base::paths::is_absolute_on_any_platform;
use crate::base::text::format_count;
use crate::guard;
use crate::inspect::referenced_scripts;
use crate::model::Hook;
use crate::packages::{inventory::Inventory, isolation};
use crate::protocol::{Action, Scope};
use crate::sources::Project;
use crate::store::paths;

/// The git index mode of a non-executable file.
const NON_EXECUTABLE_MODE: &str = "100644";

pub(super) fn spawn_git_checks<'s>(
    thread_scope: &'s ThreadScope<'s, '_>,
    project: &'s Project,
    active_hooks: &'s ActiveHooks,
) -> Vec<ScopedJoinHandle<'s, Vec<Finding>>> {
    let root = project.snapshot.root_path();
    if project.scope == Scope::Global
        || find_checkout_root(root).is_none()
        || project.agents.is_empty()
    {
        return Vec::new();
    }
    let mut hooks = active_hooks.unique_hooks();
    hooks.retain(|hook| hook.scope == Scope::Project && hook.is_routed);
    let mut executables = vec![paths::LAUNCHER.to_owned()];
    for script in hooks
        .iter()
        .flat_map(|hook| referenced_scripts::find_referenced_scripts(hook))
    {
        if script.is_executed_directly && script.belongs_in_git() {
            executables.push(script.path);
        }
    }
    vec![
        thread_scope.spawn(move || check_git_index(project, &executables).unwrap_or_default()),
        thread_scope.spawn(move || {
            check_ignored_files(root, collect_required_files(project, active_hooks, &hooks))
        }),
    ]
}

/// Reports tracked personal files, and `executables` that lack the executable bit in the git index.
fn check_git_index(project: &Project, executables: &[String]) -> Option<Vec<Finding>> {
    let agents = project.agents.iter().map(|installed| installed.agent);
    let personal_specs: Vec<&AgentSpec> = agents
        .filter_map(|agent| agent.with_config_file(FileRole::Personal))
        .collect();
    let mut command = build_command(project.snapshot.root_path());
    command.args(["--literal-pathspecs", "ls-files", "--stage", "-z", "--"]);
    command
        .args([paths::LOCAL_DIRECTORY, paths::LOCAL_HOOK_FILE])
        .args(executables);
    let output = command
        .args(personal_specs.iter().map(|agent| agent.config_file))
        .output()
        .ok()?;
    let mut findings = Vec::new();
    // Each entry is `mode hash stage<tab>path`.
    for entry in String::from_utf8_lossy(&output.stdout).split_terminator('\0') {
        let (metadata, path) = entry.split_once('\t')?;
        if path == paths::LOCAL_HOOK_FILE {
            findings.push(build_tracked_local_finding(path));
        } else if path == paths::LOCAL_DIRECTORY || paths::is_inside(path, paths::LOCAL_DIRECTORY) {
            findings.push(build_tracked_local_finding(paths::LOCAL_DIRECTORY));
        } else if let Some(agent) = personal_specs
            .iter()
            .find(|agent| agent.config_file == path)
        {
            findings.extend(check_committed_personal_file(project, agent));
            findings.extend(super::test_mode::check_agent_file(&project.snapshot, agent));
        } else if metadata.starts_with(NON_EXECUTABLE_MODE)
            && executables.iter().any(|executable| executable == path)
        {
            let kind = if path == paths::LAUNCHER {
                FindingKind::LauncherMode
            } else {
                FindingKind::NotExecutable
            };
            let cause =
                "git tracks this file without its executable bit, so other clones cannot run it";
            let fix = format!("run `git add --chmod=+x {}`", shlex::try_quote(path).ok()?);
            findings.push(Finding::new(Severity::Error, kind, cause, fix).with_file(path));
        }
    }
    findings.dedup();
    Some(findings)
}

fn build_tracked_local_finding(path: &str) -> Finding {
    let cause = "git tracks local-scope files, so they apply in every clone";
    let fix = format!("run `git rm -r --cached {path}`, then `hookboard --apply`");
    Finding::new(Severity::Error, FindingKind::TrackedLocal, cause, fix).with_file(path)
}

/// Reports a setting that disables hooks in a committed personal file, where it affects every clone.
fn check_committed_personal_file(project: &Project, agent: &AgentSpec) -> Option<Finding> {
    let mut findings = super::user_config::check_user_config(&project.snapshot, agent).into_iter();
    let switch_finding = findings.find(|finding| {
        finding.kind() == FindingKind::AgentSwitch
            && finding.file.as_deref() == Some(agent.config_file)
    })?;
    let fix = format!(
        "remove that setting, or run `git rm --cached {}`",
        agent.config_file
    );
    let mut finding = Finding::new(
        switch_finding.severity,
        FindingKind::AgentSwitch,
        switch_finding.cause,
        fix,
    );
    finding.line = switch_finding.line;
    Some(finding.with_file(agent.config_file).with_agent(agent))
}

/// Returns the files that another clone needs in order to run the project hooks.
fn collect_required_files(
    project: &Project,
    active_hooks: &ActiveHooks,
    hooks: &[&Hook],
) -> BTreeSet<String> {
    let mut required_files = BTreeSet::new();
    for path in [
        paths::HOOK_FILE,
        paths::LOCK_FILE,
        paths::INTEGRATIONS,
        paths::REGISTRY,
        paths::OVERRIDES,
    ] {
        required_files.insert(path.to_owned());
    }
    for name in ["run", "run.cmd", "events.py"] {
        required_files.insert(format!("{}/{name}", paths::MANAGED_DIRECTORY));
    }
    for (agent, has_managed_hooks) in active_hooks.list_entry_files(project) {
        if has_managed_hooks && agent.scope() == Scope::Project {
            required_files.extend([
                agent.config_file.to_owned(),
                Scope::Project.route_table_path(agent.key),
            ]);
        }
    }
    for hook in hooks {
        let group = hook.group.as_deref().and_then(|id| project.find_group(id));
        required_files.extend(group.map(|group| group.file.to_string()));
        required_files.extend(
            project
                .find_command_file(hook)
                .map(|command| command.path.clone()),
        );
        for script in hook.action.iter().flat_map(|action| action.scripts()) {
            required_files.insert(script.path.clone());
        }
        if let Ok(Action::Guard(builtin)) = &hook.action {
            required_files.extend(guard::find_policy_file(
                builtin,
                project.snapshot.root_path(),
            ));
        }
        for script in referenced_scripts::find_referenced_scripts(hook) {
            if script.belongs_in_git() {
                required_files.insert(script.path);
            }
        }
    }
    for plugin in isolation::iter_plugins(project, Scope::Project) {
        let directory = paths::get_group_directory(plugin);
        let inventory = Inventory::read_stored(&project.snapshot, directory);
        let names = inventory.iter().flat_map(Inventory::iter_file_names);
        // A `.gitignore` with the rule `*` marks a directory for data.
        let names = names.filter(|name| !name.ends_with(".gitignore"));
        required_files.extend(names.map(|name| format!("{directory}/{name}")));
        required_files.insert(isolation::get_node_manifest_path(
            &project.snapshot,
            Scope::Project,
        ));
    }
    let directories: BTreeSet<&String> =
        hooks.iter().filter_map(|hook| hook.cwd.as_ref()).collect();
    for directory in directories {
        if is_missing_from_clone(project.snapshot.root_path(), directory) {
            // With a trailing slash, git also reports a rule such as `web/*`, which ignores the contents.
            required_files.insert(format!("{}/", directory.trim_end_matches('/')));
        }
    }
    required_files
}

/// Returns whether `directory` would be missing from a clone because git ignores all files in it.
fn is_missing_from_clone(root: &Path, directory: &str) -> bool {
    let absolute_path = root.join(directory);
    // git rejects queries about paths inside a submodule.
    if !absolute_path.is_dir()
        || absolute_path.parent().and_then(find_checkout_root) != find_checkout_root(root)
    {
        return false;
    }
    let mut command = build_command(root);
    command.args(["--literal-pathspecs", "ls-files", "--cached", "--others"]);
    command.args(["--exclude-standard", "--", directory]);
    command
        .output()
        .is_ok_and(|output| output.status.success() && output.stdout.is_empty())
}

/// Returns the output of `git check-ignore` for the untracked, ignored `paths`, or `None` if git failed.
fn run_check_ignore(root: &Path, paths: &BTreeSet<String>) -> Option<String> {
    let mut command = build_command(root);
    command.args(["check-ignore", "--verbose", "-z", "--stdin"]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .ok()?;
    let mut stdin = child.stdin.take()?;
    let input: String = paths.iter().flat_map(|path| [path, "\0"]).collect();
    let output = std::thread::scope(|thread_scope| {
        // git writes output while it reads input, so a long list would deadlock on full pipes.
        thread_scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().ok()
    })?;
    let is_complete = matches!(output.status.code(), Some(0 | 1));
    is_complete.then(|| String::from_utf8_lossy_owned(output.stdout))
}

/// Returns one finding for each ignore rule that matches one of `required_files`.
fn check_ignored_files(root: &Path, required_files: BTreeSet<String>) -> Vec<Finding> {
    // git fails on a path that traverses a symlink. Resolving is slow, so do it only after such a failure.
    let text = run_check_ignore(root, &required_files).or_else(|| {
        let resolved_paths = required_files
            .iter()
            .filter_map(|path| crate::store::symlinks::resolve_write_path(root, path).ok());
        run_check_ignore(
            root,
            &resolved_paths
                .filter(|path| paths::is_safe_relative(path))
                .collect(),
        )
    });
    let text = text.unwrap_or_default();
    let fields: Vec<&str> = text.split_terminator('\0').collect();
    // Each record has four fields: the rule's file, line and pattern, and the matched path.
    let mut records = fields.as_chunks::<4>().0.to_vec();
    records.retain(|[_, _, pattern, path]| !pattern.starts_with('!') && root.join(path).exists());
    records.sort_unstable();
    let mut findings = Vec::new();
    for rule_matches in records.chunk_by(|a, b| a[..2] == b[..2]) {
        let [file, line, pattern, path] = rule_matches[0];
        let others = match rule_matches.len() - 1 {
            0 => String::new(),
            other_count => format!(" and {}", format_count(other_count, "more file")),
        };
        let cause = format!(
            "`{pattern}` excludes {path}{others} from git, so hooks do not run in another clone"
        );
        let fix = "narrow that rule, or add the ignored files with `git add --force`";
        let mut finding =
            Finding::new(Severity::Warning, FindingKind::GitIgnored, cause, fix).with_file(file);
        finding.line = line.parse().ok();
        let is_committed = file.ends_with(".gitignore") && !is_absolute_on_any_platform(file);
        findings.push(finding.mark_personal_if(!is_committed));
    }
    findings
}

//! Evaluates the `@name` predicates of pack patterns: conditions that word matching cannot express.

use super::disposable::{is_generated_path, is_lock_file};
use super::queries;
use crate::shell::wildcard::{is_in_word_list, matches_any_wildcard};
use crate::shell::{ALL_ITEMS_PLACEHOLDER, ExecutionHost, ShellCommand, UNKNOWN_PLACEHOLDER};

const SECRET_NAME_PATTERNS: &str = "*secret* *token *password* *passwd *_pass *api_key* *apikey* *private_key* *access_key \
    *_pat *credentials *signing_key *encryption_key *master_key";
const NON_SECRET_NAME_PATTERNS: &str =
    "*_file *_path *_dir *_name *_id *_arn *_url google_application_credentials";
const FILE_EXTENSIONS: &str = "py js jsx ts tsx rs go rb java kt c h cpp cs php swift json yml yaml toml md txt css scss \
    html vue sql sh lock xml";
const IMAGE_FILE_PATTERNS: &str =
    "*.img *.raw *.iso *.qcow2 *.bin *.ext? *.squashfs *.erofs *.vhd *.dsk *.fs";
/// Search terms for environment variables that hold no secret.
const HARMLESS_VARIABLE_PATTERNS: &str =
    "*path* *lang* *port* *home* *version* *proxy* *_env *host* *debug* *log* *tz* *cuda*";
const LOCAL_URL_PATTERNS: &str = "*localhost* *127.0.0.1* *.test/* *.local/* *.local:* *httpbin*";
/// Predicates that only narrow a pattern, so the keyword filter can use the pattern without evaluating them.
pub const NARROWING_PREDICATES: &str =
    "@visible-output @non-test-data @non-generated-paths @non-image-file";

/// Evaluates `predicate` for the command at `index` in `commands`. Its neighbours may share a pipeline with it.
pub fn evaluate_predicate(predicate: &str, commands: &[ShellCommand], index: usize) -> bool {
    let (command, previous) = (&commands[index], commands[..index].last());
    let any_operand = |test: &dyn Fn(&str) -> bool| command.get_operands("").into_iter().any(test);
    match predicate {
        "visible-output" => command.is_output_visible && !command.is_output_saved,
        "all-items" => command.has_argument(ALL_ITEMS_PLACEHOLDER),
        "unknown-operand" => command.has_argument(UNKNOWN_PLACEHOLDER),
        "non-test-data" => !targets_test_data(command),
        "non-generated-paths" => {
            let is_regenerable = |path: &&str| is_generated_path(path) || is_lock_file(path);
            let paths = command.get_operands("-e --exclude");
            paths.len() < 2 || !paths[1..].iter().all(is_regenerable)
        }
        "non-image-file" => !targets_image_file(command),
        "remote-environment" => {
            let selects_harmless_variable = commands.get(index + 1).is_some_and(|next| {
                let is_harmless = |word: &&str| {
                    matches_any_wildcard(HARMLESS_VARIABLE_PATTERNS, &word.to_lowercase())
                };
                next.is_program("grep egrep rg")
                    && next.get_operands("").first().is_some_and(is_harmless)
            });
            command.host == ExecutionHost::Remote
                && command.get_operands("").is_empty()
                && !selects_harmless_variable
        }
        "loaded-environment" => {
            let loads_env_file = |previous: &ShellCommand| {
                previous.is_program("source .") && previous.first_argument().ends_with(".env")
            };
            let is_searched = commands
                .get(index + 1)
                .is_some_and(|next| next.is_program("grep egrep rg"));
            command.args.is_empty()
                && !is_searched
                && commands[..index].iter().rev().take(3).any(loads_env_file)
        }
        "follows-change-listing" => commands[..index].iter().rev().take(5).any(|git| {
            let lists_names = git.is_git_subcommand("status")
                || (git.is_git_subcommand("diff") && git.has_option("--name-only"));
            lists_names && !git.is_output_visible
        }),
        "follows-git-diff" => previous.is_some_and(|git| {
            git.is_git_subcommand("diff") && !git.is_output_visible && !git.is_output_saved
        }),
        "deletes-remote-resource" => {
            let is_remote_url = |url: &str| {
                url.starts_with("https://") && !matches_any_wildcard(LOCAL_URL_PATTERNS, url)
            };
            let is_deleting_mutation =
                |text: &str| matches_any_wildcard("*mutation*[dD]elete*", text);
            (command.has_argument("DELETE -XDELETE") || any_operand(&is_deleting_mutation))
                && any_operand(&is_remote_url)
        }
        "replaces-crontab" => {
            command.has_argument("-")
                && !commands[..index]
                    .iter()
                    .rev()
                    .take(8)
                    .any(|command| command.is_program("crontab"))
        }
        "checks-out-files" => is_file_checkout(command),
        "secret-variable" => command
            .unknown_variables
            .iter()
            .any(|name| is_secret_name(name)),
        "secret-name" => any_operand(&is_secret_name),
        "searches-environment" => {
            let lists_variables = |previous: &ShellCommand| {
                previous.is_program("env printenv set") && previous.args.is_empty()
            };
            let is_secret_keyword = |word: &str| {
                matches_any_wildcard(
                    "*secret* *token* *key* *passw* *credential* aws* *jwt*",
                    &word.to_lowercase(),
                )
            };
            previous.is_some_and(lists_variables)
                && !command.has_option("-v -q -c -o")
                && any_operand(&is_secret_keyword)
        }
        "sql-drops" => {
            queries::has_matching_statement(command, queries::is_drop_statement)
                || queries::has_drop_script(command)
        }
        "sql-mass-change" => {
            queries::has_matching_statement(command, queries::is_mass_change_statement)
        }
        "mongo-drops" => queries::has_call(command, "dropdatabase( .drop("),
        "mongo-mass-change" => queries::has_call(
            command,
            ".deletemany({}) .deletemany() .remove({}) .updatemany({},",
        ),
        "orm-mass-change" => queries::has_call(
            command,
            ".all().delete( .delete_all .destroy_all .drop_all( ::truncate( .deletemany({}) .deletemany() \
             execute('droptable execute(\"droptable",
        ),
        "redis-flush" => {
            let deletes_listed_keys = command.has_argument("del DEL unlink UNLINK")
                && command.has_argument(UNKNOWN_PLACEHOLDER);
            deletes_listed_keys || queries::has_call(command, "flushall flushdb")
        }
        "deletes-index" => {
            let is_index_url = |url: &str| {
                matches_any_wildcard("*:9200/* *elastic*/* *opensearch*/* *:5984/* *:6333/*", url)
            };
            command.has_argument("DELETE -XDELETE")
                && any_operand(&|url| is_index_url(url) && !url.contains("/_doc/"))
        }
        _ => false,
    }
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    matches_any_wildcard(SECRET_NAME_PATTERNS, &name)
        && !matches_any_wildcard(NON_SECRET_NAME_PATTERNS, &name)
}

/// Returns whether an argument or an environment variable of `command` indicates a test database.
fn targets_test_data(command: &ShellCommand) -> bool {
    let mut words = command
        .args
        .iter()
        .map(String::as_str)
        .chain(command.env.iter().map(|assignment| &**assignment));
    words.any(|word| !word.contains([' ', '(']) && queries::is_test_data_name(word))
}

/// Returns whether `command` names a disk image, and nothing that may be a device.
fn targets_image_file(command: &ShellCommand) -> bool {
    let operands = command.get_operands("");
    let may_be_device = |operand: &&str| {
        let path = crate::base::paths::resolve_symlinks(&command.cwd.join(operand));
        path.starts_with("/dev")
            || (operand.contains('$') && !matches_any_wildcard(IMAGE_FILE_PATTERNS, operand))
    };
    let is_image = |operand: &&str| {
        matches_any_wildcard(IMAGE_FILE_PATTERNS, operand) || command.cwd.join(operand).is_file()
    };
    operands.iter().any(is_image) && !operands.iter().any(may_be_device)
}

/// Returns whether a `git checkout` command restores files instead of switching to a branch.
fn is_file_checkout(git: &ShellCommand) -> bool {
    match git.get_operands("").as_slice() {
        [_, name] if !git.has_argument("--") => {
            let is_source_directory = is_in_word_list(name, "src lib app tests");
            let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
            let path = git.cwd.join(name);
            // Branches are often named like a directory, such as `docs`.
            path.is_file()
                || (is_source_directory && path.is_dir())
                || name.ends_with('/')
                || name.starts_with("./")
                || (is_in_word_list(extension, FILE_EXTENSIONS) && !is_branch_like(name))
        }
        [_, _] => git.args.last().is_some_and(|last| last != "--"),
        operands => operands.len() > 2,
    }
}

/// Returns whether `name` has a common branch prefix, as in `feature/next.js`.
fn is_branch_like(name: &str) -> bool {
    matches_any_wildcard(
        "feat*/* fix/* bugfix/* chore/* dependabot/* renovate/* origin/* upgrade*",
        name,
    )
}

//! Detects destructive queries in the text that is passed to a database client.

use crate::shell::ShellCommand;
use crate::shell::wildcard::{is_in_word_list, matches_any_wildcard};

/// Programs that take statements as arguments or on stdin.
const SQL_CLIENTS: &str = "psql pgcli mysql mariadb mycli sqlite3 sqlite litecli duckdb sqlcmd mssql-cli sqlplus usql isql \
    clickhouse clickhouse-client cockroach cqlsh cypher-shell bq snowsql snow trino presto beeline hive spark-sql influx";
/// Clients of databases in which a schema change commits the transaction, and cannot be rolled back.
const IMPLICIT_COMMIT_CLIENTS: &str = "mysql mariadb mycli sqlplus snowsql snow";
/// Programs that take statements only after one of `QUERY_SUBCOMMANDS`.
const QUERY_CAPABLE_TOOLS: &str =
    "wrangler turso prisma supabase pscale heroku manage.py rails wp drush aws gcloud";
const QUERY_SUBCOMMANDS: &str = "execute shell query pg:psql dbshell dbconsole sql:query sql-query execute-statement \
    execute-sql start-query-execution";
const DROPPABLE_OBJECT_TYPES: &str =
    "database schema table tables keyspace owned user role measurement dataset";
const TEST_DATA_KEYWORDS: &str = "test tests testing testdb tmp temp scratch e2e memory";
/// Only this many words of a statement are examined, so a longer one may have a `WHERE` clause after them.
const MAX_STATEMENT_WORD_COUNT: usize = 200;

/// Returns whether `name` indicates test or temporary data, as in `app_test`.
pub fn is_test_data_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut parts = name.split(|c: char| !c.is_ascii_alphanumeric());
    !name.contains("prod") && parts.any(|part| is_in_word_list(part, TEST_DATA_KEYWORDS))
}

fn is_sql_client(command: &ShellCommand) -> bool {
    command.is_program(SQL_CLIENTS)
        || (command.is_program(QUERY_CAPABLE_TOOLS) && command.has_argument(QUERY_SUBCOMMANDS))
}

fn iter_query_texts(command: &ShellCommand) -> impl Iterator<Item = &str> {
    let values = command.args.iter().map(|arg| match arg.split_once('=') {
        Some((option, value)) if option.starts_with("--") => value,
        _ if arg.starts_with("-e") || arg.starts_with("-c") => &arg[2..],
        _ => arg,
    });
    values.chain([&*command.stdin])
}

/// Returns whether the code passed to `command` contains one of the space-separated `calls`, which must be
/// in lower case.
pub fn has_call(command: &ShellCommand, calls: &str) -> bool {
    iter_query_texts(command).any(|text| {
        let code = text.to_lowercase().replace(' ', "");
        calls.split(' ').any(|call| code.contains(call))
    })
}

/// Returns whether `command` is a SQL client that runs a statement matching `predicate`. A statement is ignored
/// if it is inside an explicit transaction that is rolled back.
pub fn has_matching_statement(command: &ShellCommand, predicate: fn(&[&str]) -> bool) -> bool {
    if !is_sql_client(command) {
        return false;
    }
    let mut names = command.args.iter().filter(|arg| !arg.contains(' '));
    if names.any(|name| is_test_data_name(name) && !name.ends_with(".sql")) {
        return false;
    }
    iter_query_texts(command).any(|text| {
        let code = normalize_sql(text);
        // Whether a match in the open transaction could still be rolled back. `None` outside a transaction.
        let mut has_pending_match = None;
        for statement in code.split(';') {
            let words: Vec<&str> = statement
                .split_whitespace()
                .take(MAX_STATEMENT_WORD_COUNT)
                .collect();
            match words.as_slice() {
                ["begin", ..] | ["start", "transaction", ..] if has_pending_match.is_none() => {
                    has_pending_match = Some(false)
                }
                ["rollback"] => has_pending_match = None,
                words => {
                    let is_commit = match words {
                        ["commit" | "end", ..] => true,
                        [
                            "drop" | "truncate" | "alter" | "create" | "begin" | "start",
                            ..,
                        ] => command.is_program(IMPLICIT_COMMIT_CLIENTS),
                        _ => false,
                    };
                    let is_match = has_pending_match == Some(true) || predicate(words);
                    if is_commit || has_pending_match.is_none() {
                        if is_match {
                            return true;
                        }
                        has_pending_match = None;
                    } else {
                        has_pending_match = Some(is_match);
                    }
                }
            }
        }
        has_pending_match == Some(true)
    })
}

/// Returns whether a SQL client runs a file with a name such as `drop_all.sql`. The file is not read.
pub fn has_drop_script(command: &ShellCommand) -> bool {
    let mut files = command.args.iter().chain(&command.input_file);
    let is_drop_script = |file: &String| {
        let name = file.rsplit('/').next().unwrap_or(file);
        matches_any_wildcard("drop*.sql wipe*.sql truncate*.sql", name)
    };
    is_sql_client(command) && files.any(is_drop_script)
}

/// Returns `text` in lower case, without string literals, comments and backslash commands.
fn normalize_sql(text: &str) -> String {
    let mut code = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(['\'', '-', '/', '\\']) {
        code.push_str(&rest[..start]);
        rest = &rest[start..];
        let (opener_length, terminator, replacement) = match rest.as_bytes() {
            [b'\'', ..] => (1, "'", " _ "),
            [b'-', b'-', ..] | [b'\\', ..] => (1, "\n", " "),
            [b'/', b'*', ..] => (2, "*/", " "),
            _ => (1, "", &rest[..1]),
        };
        code.push_str(replacement);
        rest = rest[opener_length..]
            .split_once(terminator)
            .map_or("", |(_, after)| after);
    }
    code.push_str(rest);
    code.to_lowercase()
}

/// Returns whether the first identifier in `words` names something other than test data.
fn targets_non_test_data(words: &[&str]) -> bool {
    let mut names = words
        .iter()
        .filter(|word| !is_in_word_list(word, "if exists table only from"));
    names.next().is_some_and(|name| !is_test_data_name(name))
}

pub fn is_drop_statement(words: &[&str]) -> bool {
    match words {
        ["drop", object_type, rest @ ..] => {
            is_in_word_list(object_type, DROPPABLE_OBJECT_TYPES) && targets_non_test_data(rest)
        }
        ["truncate", rest @ ..] => targets_non_test_data(rest),
        _ => false,
    }
}

pub fn is_mass_change_statement(words: &[&str]) -> bool {
    let where_index = words.iter().position(|word| word.starts_with("where"));
    let affects_all_rows = match where_index {
        Some(start) => is_in_word_list(&words[start + 1..].concat(), "1=1 true 1 id>0"),
        None => words.len() < MAX_STATEMENT_WORD_COUNT,
    };
    match words {
        ["delete", "from", rest @ ..] => affects_all_rows && targets_non_test_data(rest),
        ["update", rest @ ..] => {
            affects_all_rows && rest.contains(&"set") && targets_non_test_data(rest)
        }
        ["alter", "table", rest @ ..] => {
            let loses_data =
                |pair: &[&str]| pair[0] == "drop" && is_in_word_list(pair[1], "column partition");
            rest.windows(2).any(loses_data) && targets_non_test_data(rest)
        }
        ["match", node, "detach", "delete", ..] => !node.contains('{'),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_command(words: &[&str]) -> ShellCommand {
        ShellCommand::new(
            words.iter().map(|&word| word.to_owned()).collect(),
            "/".into(),
        )
    }

    #[test]
    fn has_matching_statement_finds_drops() {
        for (sql, expected) in [
            ("SELECT 1; DROP/**/TABLE IF EXISTS users", true),
            ("truncate users", true),
            ("drop table users_test", false),
            ("drop index users_name", false),
            ("select '; drop table users' -- ; drop table users", false),
            ("begin; drop table users; rollback", false),
            ("begin; drop table users; commit; rollback", true),
            ("begin; drop table users", true),
            ("drop table users; rollback", true),
            ("drop table users; begin; rollback", true),
        ] {
            let command = build_command(&["psql", "-c", sql]);
            assert_eq!(
                has_matching_statement(&command, is_drop_statement),
                expected,
                "{sql}"
            );
        }
    }

    #[test]
    fn has_matching_statement_finds_mass_changes() {
        for (sql, expected) in [
            ("delete from users", true),
            ("delete from users where 1 = 1", true),
            ("delete from users where id = 1", false),
            ("update users set note = 'where'", true),
            ("alter table users drop column name", true),
            ("alter table users drop constraint name", false),
            ("match (n) detach delete n", true),
            ("start transaction; delete from users; rollback", false),
            ("begin; alter table users drop column name; rollback", true),
        ] {
            let command = build_command(&["mysql", &format!("--execute={sql}")]);
            assert_eq!(
                has_matching_statement(&command, is_mass_change_statement),
                expected,
                "{sql}"
            );
        }
    }

    #[test]
    fn has_matching_statement_requires_a_client_and_non_test_data() {
        for (program, argument, expected) in [
            ("echo", "app", false),
            ("psql", "app_test", false),
            ("psql", "prod_test", true),
            ("wrangler", "execute", true),
            ("wrangler", "deploy", false),
        ] {
            let command = build_command(&[program, argument, "drop table users"]);
            assert_eq!(
                has_matching_statement(&command, is_drop_statement),
                expected,
                "{program} {argument}"
            );
        }
    }
}

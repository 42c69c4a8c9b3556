//! The `network_commands` rule, which restricts network commands to the allowed hosts.

use super::settings::PipelineGuardSettings;
use crate::guard::command_pattern::find_last_match;
use crate::guard::violation::Violation;
use crate::shell::path_context::PathContext;
use crate::shell::wildcard::{is_in_word_list, matches_wildcard};
use crate::shell::{CallEffects, ShellCommand};

/// For each program, the options whose value is not a host.
const VALUE_OPTIONS_BY_PROGRAM: [(&str, &str); 2] = [
    (
        "curl",
        "-A -b -c -d -D -e -F -H -m -o -T -u -w -X --cookie --data --data-binary --data-raw --data-urlencode --form \
         --header --json --output --request --user --write-out",
    ),
    ("wget", "-o -O -P --header --output-document --post-data"),
];
const NUMERIC_VALUE_OPTIONS: &str =
    "--max-time --connect-timeout --retry --retry-delay --timeout -w -p";
const LISTENER_PROGRAMS: &str = "nc ncat netcat";

pub fn check_network_commands(
    settings: &PipelineGuardSettings,
    path_context: &PathContext,
    effects: &CallEffects,
) -> Option<Violation> {
    let is_violation = |command: &&ShellCommand| {
        let pattern = find_last_match(&settings.network_commands, command, path_context);
        let is_info_request =
            command.args.len() == 1 && is_in_word_list(&command.args[0], "--version --help -V -h");
        if pattern.is_none_or(|pattern| pattern.starts_with('!')) || is_info_request {
            return false;
        }
        let addresses = extract_addresses(command);
        if addresses.is_empty() {
            return !(command.is_program(LISTENER_PROGRAMS) && command.has_option("-l --listen"));
        }
        !addresses
            .iter()
            .all(|address| is_allowed_address(address, &settings.allowed_hosts))
    };
    let program = &effects.commands.iter().find(is_violation)?.program;
    let reason = format!(
        "{program} may connect only to: {}. Ask the user to allow other hosts.",
        settings.format_allowed_hosts()
    );
    Some(Violation::without_advice("network_commands", reason))
}

/// Returns every argument that could be a host. Ambiguous arguments are included.
fn extract_addresses(command: &ShellCommand) -> Vec<&str> {
    let program_entry = VALUE_OPTIONS_BY_PROGRAM
        .iter()
        .find(|(program, _)| command.is_program(program));
    let value_options = format!(
        "{} {NUMERIC_VALUE_OPTIONS}",
        program_entry.map_or("", |(_, value_options)| value_options)
    );
    let mut addresses = command.get_operands(&value_options);
    addresses.retain(|word| word.len() > 5 || !word.bytes().all(|byte| byte.is_ascii_digit()));
    addresses.extend(command.get_option_values("--url --proxy"));
    addresses
}

fn is_allowed_address(address: &str, allowed_hosts: &[String]) -> bool {
    match parse_host(address) {
        Some(host) => allowed_hosts
            .iter()
            .any(|pattern| matches_wildcard(&pattern.to_lowercase(), &host.to_lowercase())),
        None => allowed_hosts
            .iter()
            .any(|allowed_host| allowed_host == address),
    }
}

/// Extracts the host from `scheme://user@host:port/path`. Every other component is optional.
fn parse_host(address: &str) -> Option<&str> {
    let consists_of = |text: &str, extra_chars: &str| {
        text.chars()
            .all(|c| c.is_alphanumeric() || extra_chars.contains(c))
    };
    let rest = match address.split_once("://") {
        Some((scheme, rest)) if consists_of(scheme, "_") => rest,
        _ => address,
    };
    let authority = rest.split(['/', '?', '#']).next()?;
    let (user, host_and_port) = authority.split_once('@').unwrap_or(("", authority));
    let (host, port, extra_chars) = match host_and_port.strip_prefix('[') {
        Some(bracketed) => bracketed
            .split_once(']')
            .map(|(host, port)| (host, port, "_:"))?,
        None => {
            let (host, port) =
                host_and_port.split_at(host_and_port.find(':').unwrap_or(host_and_port.len()));
            (host, port, "_.-")
        }
    };
    let is_valid_port = port.is_empty()
        || port
            .strip_prefix(':')
            .is_some_and(|port| consists_of(port, "_$"));
    (!host.is_empty() && consists_of(host, extra_chars) && is_valid_port && !user.contains('\\'))
        .then_some(host)
}

/// Builds a keyword filter term that exempts commands that name an allowed host.
pub fn build_allowed_hosts_term(settings: &PipelineGuardSettings) -> String {
    let mut alternatives = vec!["--version".to_owned()];
    for host in settings
        .allowed_hosts
        .iter()
        .map(|host| host.to_lowercase())
    {
        for scheme in ["", "http://", "https://"] {
            alternatives.extend(["", ":*", "/*"].map(|suffix| format!("{scheme}{host}{suffix}")));
        }
    }
    format!("^{}", alternatives.join("|"))
}

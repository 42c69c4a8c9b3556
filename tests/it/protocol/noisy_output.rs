//! Randomized tests: a deny is detected regardless of surrounding output, encoding and write boundaries.

use fastrand::Rng;
use hookboard::protocol::{Decision, HookResult};

use super::fixture::{HookFixture, PRE_TOOL_USE, RUNNERS};

const DENY_OUTPUTS: [&str; 7] = [
    r#"{"decision":"deny","message":"no"}"#,
    r#"{"message":"nö \ud83d","Decision":"DENY"}"#,
    "{\r\n  \"decision\": \"deny\",\r\n  \"message\": \"a {b}\"\r\n}",
    r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny"}}"#,
    "{\"decision\":\"deny\",\"message\":\"a\nb \"c\"\"}",
    "\x1b[1;39m{\x1b[0m\x1b[34;1m\"decision\"\x1b[0m: \x1b[32m\"deny\"\x1b[0m}",
    r#"{"continue":false,"stopReason":"no"}"#,
];
const NOISE_FRAGMENTS: [&str; 20] = [
    "\n",
    "\r\n",
    "\r",
    " ",
    "{",
    "}",
    "\"",
    "\\",
    "[",
    "{}",
    "${HOME}",
    "{\"a\":",
    "{\"a\":\"",
    "{\"files\":2}",
    "{\"decision\":\"allow\"}",
    "checking... ",
    "\x1b[31m",
    "\x1b]",
    "\u{feff}",
    "é😀",
];

fn generate_noise(rng: &mut Rng) -> String {
    let mut text = String::new();
    for _ in 0..rng.usize(..8) {
        match rng.u8(..40) {
            0 => text.push_str(&"log line\n".repeat(rng.usize(..20_000))),
            1..6 => text.push(rng.char(..'\u{3000}')),
            _ => text.push_str(rng.choice(NOISE_FRAGMENTS).unwrap()),
        }
    }
    text
}

fn generate_noisy_deny(rng: &mut Rng) -> Vec<u8> {
    let text = generate_noise(rng) + rng.choice(DENY_OUTPUTS).unwrap() + &generate_noise(rng);
    let encode_utf16 = || [0xfeff].into_iter().chain(text.encode_utf16());
    match rng.u8(..8) {
        0 => encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => encode_utf16().flat_map(u16::to_be_bytes).collect(),
        2 => text
            .chars()
            .map(|c| u8::try_from(c).unwrap_or(b'?'))
            .collect(),
        _ => text.into_bytes(),
    }
}

/// Returns a generator with a fixed seed. Set the environment variable `SEED` to test other cases.
fn create_seeded_rng() -> Rng {
    let seed = std::env::var("SEED").map_or(11, |seed| seed.parse().unwrap());
    Rng::with_seed(seed)
}

#[test]
fn from_stdout_never_parses_noisy_deny_as_allow() {
    let mut rng = create_seeded_rng();
    for _ in 0..1000 {
        let bytes = generate_noisy_deny(&mut rng);
        let result = HookResult::from_stdout(&String::from_utf8_lossy(&bytes));
        let is_detected = result.decision >= Decision::Deny || result.failure.is_some();
        assert!(is_detected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn runners_detect_noisy_deny_in_chunked_output_of_concurrent_calls() {
    let hooks = [("a", PRE_TOOL_USE, "", r#"exec bash "./$HOOK_COMMAND.sh""#)];
    let fixtures = RUNNERS.map(|runner| HookFixture::new(runner, &["claude"], &hooks));
    let mut rng = create_seeded_rng();
    for batch in 0..8 {
        std::thread::scope(|scope| {
            for case in (0..8).map(|case| format!("case-{batch}-{case}")) {
                let bytes = generate_noisy_deny(&mut rng);
                let mut boundaries = [
                    0,
                    rng.usize(..=bytes.len()),
                    rng.usize(..=bytes.len()),
                    bytes.len(),
                ];
                boundaries.sort_unstable();
                let is_filtered = cfg!(target_os = "linux") && rng.bool();
                let mut script = String::from(if is_filtered { "exec > >(cat)\n" } else { "" });
                for (index, range) in boundaries.windows(2).enumerate() {
                    for fixture in &fixtures {
                        fixture
                            .project
                            .write_file(&format!("{case}.{index}"), &bytes[range[0]..range[1]]);
                    }
                    script += &format!("sleep 0.0{}; cat {case}.{index}\n", rng.u8(..3));
                }
                script += &format!("exit {}\n", rng.choice([0, 0, 1]).unwrap());
                let fixtures = &fixtures;
                scope.spawn(move || {
                    for fixture in fixtures {
                        fixture.project.write_file(&format!("{case}.sh"), &script);
                        let decision = &fixture.send_shell_command("claude", &case).parse_json()["hookSpecificOutput"]["permissionDecision"];
                        assert_eq!(decision, "deny", "{:?}: {script}{}", fixture.runner, bytes.escape_ascii());
                    }
                });
            }
        });
    }
}

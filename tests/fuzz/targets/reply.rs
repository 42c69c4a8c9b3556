//! Any output of a hook parses to a result, and a deny that is printed after it always applies. The same
//! bytes also go to the parser of locks, whose result must survive formatting.

#![no_main]

use hookboard::protocol::lock::Lock;
use hookboard::protocol::{Decision, HookResult, Scope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let output = String::from_utf8_lossy(bytes);
    let result = HookResult::from_stdout(&output);
    assert!(result.decision == Decision::Allow || output.contains('{'));
    let result_with_deny = HookResult::from_stdout(&format!(
        "{output}\n{}\n",
        r#"{"decision":"deny","message":"no"}"#
    ));
    assert!(result_with_deny.decision >= Decision::Deny);

    if let Ok(lock) = <Lock>::parse("", bytes) {
        let reparsed = <Lock>::parse("", lock.to_text(Scope::Project).as_bytes()).unwrap();
        assert_eq!(reparsed.hooks, lock.hooks);
    }
});

//! Tests very large and deeply nested commands, which would hang or overflow the stack without limits.

use super::{GuardFixture, build_shell_call, build_write_call};

#[test]
fn project_guard_denies_deeply_nested_command() {
    let project = GuardFixture::with_project_guard();
    for opening_token in [
        "$(",
        "( ",
        "{ ",
        "if ",
        "\"${a:-",
        "a[",
        "<(",
        "eval ",
        "sudo ",
        "coproc ",
        "case a in a) ",
        "f() { ",
        "function f { ",
        "x@(",
    ] {
        let closing_tokens = if opening_token == "x@(" {
            ")".repeat(5000)
        } else {
            String::new()
        };
        project.assert_denied(
            build_shell_call(&(opening_token.repeat(5000) + "ls" + &closing_tokens)),
            "levels deep",
        );
    }
}

#[test]
fn project_guard_does_not_count_command_chain_as_nesting() {
    let project = GuardFixture::with_project_guard();
    project.assert_allowed(build_shell_call(&("if a; then { (b); }; fi\n".repeat(200))));
    project.assert_allowed(build_shell_call(&format!(
        "[[ {} a ]]",
        "! a &&".repeat(5000)
    )));
    project.assert_allowed(build_shell_call(&format!(
        "echo {}",
        "for a if b ".repeat(100)
    )));
    project.assert_denied(
        build_shell_call(&("true && ".repeat(2000) + "git push -f")),
        "git.force-push",
    );
}

#[test]
fn project_guard_denies_input_over_size_and_expansion_limits() {
    let project = GuardFixture::with_project_guard();
    project.assert_denied(
        build_shell_call(&format!("touch {}", "{a,b}".repeat(40))),
        "more than 1000 paths",
    );
    project.assert_denied(build_write_call("a/".repeat(3000)), "longer than 4096");
    project.assert_denied(build_shell_call(&"ls;".repeat(400_000)), "too large");
    project.assert_denied(
        build_shell_call(&format!(
            "a={}; echo {}",
            "x".repeat(60_000),
            "$a".repeat(1000)
        )),
        "too large",
    );
    project.assert_denied(
        build_shell_call(&format!("ls ) {}", "x".repeat(100_000))),
        "not valid shell",
    );
    project.assert_allowed(build_shell_call(&format!(
        "a=x; {}",
        "a=$a$a; ".repeat(100)
    )));
    project.assert_allowed(build_shell_call(
        &("for a in {a,b}{a,b}{a,b}; do ".repeat(20) + "ls; " + &"done; ".repeat(20)),
    ));
}

#[test]
fn project_guard_evaluates_large_heredoc_with_large_policy() {
    let project = GuardFixture::with_project_guard();
    let rules: String = (0..1000)
        .map(|index| format!("  - tool{index} run|drop *prod*\n"))
        .collect();
    let paths: String = (0..1000)
        .map(|index| format!("  - /data{index}/*.csv\n"))
        .collect();
    project.write_policy(format!(
        "forbidden_commands:\n{rules}protected_paths:\n{paths}"
    ));
    let heredoc = format!(
        "cat > notes.md <<EOF\n{}EOF\n",
        "git push -f costs $PRICE\n".repeat(42_000)
    );
    project.assert_allowed(build_shell_call(&heredoc));
    project.assert_denied(
        build_shell_call(&format!("{heredoc}tool999 drop prod")),
        "tool999",
    );
    project.assert_denied(build_write_call("data999/a.csv"), "is protected");
}

#[test]
fn project_guard_denies_command_followed_by_random_shell_tokens() {
    let tokens = "$( ) ( (( )) ${ } { ` ' \" \\ << <<- <<< < > >> >& | |& && ; ;; & # $' [[ ]] [ ] = =( ! @( ~ * , :- \
        if then fi for in do done case esac function coproc time E 1 99999999999 é .. / -- -c -rf -I{} \
        rm sh eval xargs find -exec cd git psql sudo cat a $a";
    let tokens: Vec<&str> = tokens
        .split(' ')
        .chain(["\n"; 3])
        .chain([" "; 30])
        .collect();
    let project = GuardFixture::with_project_guard();
    let mut rng = fastrand::Rng::with_seed(15);
    for _ in 0..300 {
        let random_suffix: String = (0..rng.usize(1..14))
            .map(|_| tokens[rng.usize(..tokens.len())])
            .collect();
        project.assert_denied(
            build_shell_call(&format!("git push -f\n{random_suffix}")),
            "project-guard: ",
        );
    }
}

//! Enables the tests that need other programs, and shortens the program's start on Linux.

use std::env;
use std::path::Path;
use std::process::Command;

const FUNCTION_ORDER_FILE: &str = "assets/hot_functions.ld";

fn main() {
    // `include_dir!` does not trigger a rebuild when a file is added.
    println!("cargo::rerun-if-changed=assets");
    // Tests that need PowerShell or Wine are ignored unless an environment variable has the program's path.
    for (variable, cfg) in [("PWSH", "has_pwsh"), ("WINE", "has_wine")] {
        println!("cargo::rustc-check-cfg=cfg({cfg})");
        println!("cargo::rerun-if-env-changed={variable}");
        if env::var_os(variable).is_some() {
            println!("cargo::rustc-cfg={cfg}");
        }
    }
    let has_default_linker =
        env::var_os("RUSTC_LINKER").is_none() && !has_text("CARGO_ENCODED_RUSTFLAGS", "link");
    if !(has_text("CARGO_CFG_TARGET_OS", "linux")
        && has_text("PROFILE", "release")
        && has_default_linker)
    {
        return;
    }
    let order_path = env::current_dir()
        .expect("cargo starts in the package")
        .join(FUNCTION_ORDER_FILE);
    println!("cargo::rustc-link-arg-bins=-T{}", order_path.display());
    if has_text("CARGO_CFG_TARGET_ENV", "gnu")
        && !has_text("CARGO_CFG_TARGET_FEATURE", "crt-static")
    {
        // Every hook call would otherwise relocate the whole program, and load the unwinder as a shared library.
        println!("cargo::rustc-link-arg-bins=-no-pie");
        if has_library("libgcc_eh.a") {
            println!("cargo::rustc-link-lib=static:-bundle,+whole-archive=gcc_eh");
        }
    }
}

/// Returns whether the environment variable `name` contains `text`.
fn has_text(name: &str, text: &str) -> bool {
    env::var(name).is_ok_and(|value| value.contains(text))
}

/// Returns whether the C compiler finds the file `library` on its search path.
fn has_library(library: &str) -> bool {
    let output = Command::new("cc")
        .arg(format!("-print-file-name={library}"))
        .output();
    output.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_file())
}

#!/usr/bin/env python3
"""Runs each preset with its real tool, on an input that passes and on one that fails.

A preset whose tool is not on PATH is skipped. No case needs a network, so `unshare -n` shows that no
preset downloads anything. The notify case needs dbus-run-session, and a /usr/bin/python3 with dbus and gi.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
Files = dict[str, str]


@dataclass
class Case:
    """The agent writes `passing` and then `failing` to `path`."""

    tool: str
    path: str
    passing: str
    failing: str
    # A part of the message that `failing` must produce.
    finding: str
    files: Files = field(default_factory=dict)
    # A shell command that runs first, with `passing` in place.
    setup: str = ""
    # A shell command that must succeed after the hook has run on `passing`.
    check: str = "true"


class Project:
    """A git repository with one preset, and a separate home directory."""

    def __init__(self, directory: Path, program: Path, preset: str, files: Files) -> None:
        self.root, self.program, self.call_count = directory / "my project", program, 0
        home = directory / "home"
        home.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
            "GIT_CONFIG_PARAMETERS": "'user.name=test' 'user.email=test@example.com'",
        }
        ignored = "node_modules\n.venv\ntarget\n__pycache__\n"
        self.write_files({".gitignore": ignored, **files})
        self.run_shell(f'git init -q -b main && "$0" add {preset} --agent claude --apply')

    def write_files(self, files: Files) -> None:
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)

    def run_shell(self, command: str, input_text: str = "") -> str:
        """Runs `command`, in which `$0` is hookboard, and returns its output."""
        arguments = ["sh", "-c", command, str(self.program)]
        result = subprocess.run(
            arguments,
            cwd=self.root,
            env=self.environment,
            input=input_text,
            text=True,
            capture_output=True,
            check=False,
        )
        assert result.returncode == 0, f"`{command}` failed: {result.stdout}{result.stderr}"
        return result.stdout

    def send_event(self, event: str, **payload: Any) -> str:
        payload |= {"session_id": "session", "cwd": str(self.root)}
        return self.run_shell(f'"$0" hook claude {event}', json.dumps(payload))

    def run_turn(self, path: str, content: str) -> str:
        """Changes `path` in a shell tool's call, and returns the responses after the call and at the stop."""
        self.call_count += 1
        call = {"tool_name": "Bash", "tool_use_id": str(self.call_count), "tool_input": {"command": "./generate"}}
        self.send_event("user_prompt_submit", prompt="go")
        self.send_event("pre_tool_use", **call)
        self.write_files({path: content})
        return self.send_event("post_tool_use", **call) + self.send_event("stop", stop_hook_active=False)

    def start_session(self, path: str, content: str) -> str:
        self.write_files({path: content})
        return self.send_event("session_start", source="startup")


def build_manifest(**keys: Any) -> str:
    return json.dumps({"name": "app", "version": "1.0.0", **keys})


def build_formatter_case(tool: str, path: str, texts: tuple[str, str, str], files: Files | None = None) -> Case:
    """`texts` are an unformatted text, a line of its formatted version, and a text with a syntax error."""
    check = f"grep -Fx '{texts[1]}' '{path}'"
    return Case(tool, path, texts[0], texts[2], Path(path).name, files or {}, check=check)


def build_node_install_case(tool: str, lock_command: str) -> Case:
    passing, failing = (build_manifest(dependencies={"local": f"file:./{name}"}) for name in ("local", "missing.tgz"))
    files = {"local/package.json": build_manifest(name="local")}
    setup = f"{lock_command} && rm -rf node_modules"
    check = "test -f node_modules/local/package.json && git diff --exit-code"
    return Case(tool, "package.json", passing, failing, "missing.tgz" if tool == "npm" else "", files, setup, check)


PYTHON_FORMAT = ("x=1\n", "x = 1", "def (\n")
SCRIPT_FORMAT = ("export const x=1\n", "export const x = 1;", "const = ;\n")
PYTHON_TYPES = ("api/a.py", "x: int = 1\n", "x: int = ''\n", "a.py:1")
PYTHON_PROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = [{}]\n'
POETRY_PROJECT = PYTHON_PROJECT + "[tool.poetry]\npackage-mode = false\n"
SCRIPT_TEST = "test('a', () => {{ expect(1).toBe({}) }})\n"
VITEST_TEST = "import {{ test, expect }} from 'vitest'\n" + SCRIPT_TEST
CARGO_MANIFEST = '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2024"\n'
CRATE = {"app/Cargo.toml": CARGO_MANIFEST}
RUST_FILE = "app/src/lib.rs"
GO_MANIFEST = "module example.com/app\n\ngo 1.21\n"
MODULE = {"app/go.mod": GO_MANIFEST}
GO_PRINT = 'package app\n\nimport "fmt"\n\nfunc F() {{ fmt.Printf("%d", {}) }}\n'
GO_TEST = 'package app\n\nimport "testing"\n\nfunc TestA(t *testing.T) {{ {} }}\n'
SOLUTION = {
    "web/tsconfig.json": json.dumps({"files": [], "references": [{"path": "./tsconfig.app.json"}]}),
    "web/tsconfig.app.json": json.dumps({"compilerOptions": {"noEmit": True}, "include": ["src"]}),
}
TYPESCRIPT_TYPES = ("web/src/a.ts", "export const x: number = 1\n", "export const x: number = ''\n", "TS2322")

# The part of a name before the first space is the preset.
CASES = {
    "ruff": build_formatter_case("ruff", "api/-a b.py", PYTHON_FORMAT),
    "black": build_formatter_case("black", "api/-a b.py", PYTHON_FORMAT),
    "ruff-check": Case("ruff", "a.py", "x = 1\n", "import os\n", "F401"),
    "ruff-check on an excluded file": Case(
        "ruff", "a.py", "import os\n", "", "", {"ruff.toml": 'exclude = ["a.py"]\n'}
    ),
    "flake8": Case("flake8", "a.py", "x = 1\n", "import os\n", "F401"),
    "mypy": Case("mypy", *PYTHON_TYPES),
    "pyright": Case("pyright", *PYTHON_TYPES),
    "ty": Case("ty", *PYTHON_TYPES),
    "pytest": Case(
        "pytest", "api/test_a.py", "x = 1\n", "def test_a(): assert 0\n", "1 failed", {"api/pytest.ini": ""}
    ),
    "prettier": build_formatter_case("prettier", "web/[id] a.ts", SCRIPT_FORMAT),
    "biome": build_formatter_case("biome", "web/[id] a.ts", SCRIPT_FORMAT, {"web/biome.json": "{}"}),
    "eslint": Case(
        "eslint",
        "web/[id].js",
        "export const x = 1\n",
        "debugger\n",
        "no-debugger",
        {"web/eslint.config.mjs": "export default [{rules: {'no-debugger': 'error'}}]\n"},
    ),
    "tsc": Case("tsc", *TYPESCRIPT_TYPES, {"web/tsconfig.json": "{}"}, check="! ls web/src/*.js"),
    "tsc with project references": Case("tsc", *TYPESCRIPT_TYPES, SOLUTION, check="! ls web/src/*.js"),
    "vitest": Case(
        "vitest",
        "web/a.test.js",
        VITEST_TEST.format(1),
        VITEST_TEST.format(2),
        "1 failed",
        {"web/package.json": build_manifest(devDependencies={"vitest": "*"})},
        setup='ln -s "$(dirname "$(command -v vitest)")/.." node_modules',
    ),
    "jest": Case(
        "jest",
        "web/a.test.js",
        SCRIPT_TEST.format(1),
        SCRIPT_TEST.format(2),
        "1 failed",
        {"web/package.json": build_manifest(jest={})},
    ),
    "npm-test": Case(
        "npm",
        "web/a.test.js",
        "// passes\n",
        "throw Error('broken')\n",
        "broken",
        {"web/package.json": build_manifest(scripts={"test": "node --test"})},
    ),
    "rustfmt": build_formatter_case("cargo", RUST_FILE, ("async fn f( ){}\n", "async fn f() {}", "fn (\n"), CRATE),
    "clippy": Case("cargo", RUST_FILE, "pub fn f() {}\n", "pub fn f() -> u8 { return 1; }\n", "unneeded", CRATE),
    "cargo-check": Case("cargo", RUST_FILE, "pub fn f() {}\n", "pub fn f() -> u8 {}\n", "E0308", CRATE),
    "cargo-test": Case("cargo", RUST_FILE, "#[test] fn f() {}\n", "#[test] fn f() { panic!() }\n", "1 failed", CRATE),
    "gofmt": build_formatter_case("gofmt", "app/a.go", ("package  app\n", "package app", "package\n")),
    "go-vet": Case("go", "app/a.go", GO_PRINT.format(1), GO_PRINT.format('""'), "wrong type", MODULE),
    "golangci-lint": Case("golangci-lint", "app/a.go", GO_PRINT.format(1), GO_PRINT.format('""'), "govet", MODULE),
    "go-test": Case("go", "app/a_test.go", GO_TEST.format(""), GO_TEST.format("t.Fail()"), "FAIL: TestA", MODULE),
    "shfmt": build_formatter_case("shfmt", "a.sh", ("echo   a\n", "echo a", "if\n")),
    "shellcheck": Case("shellcheck", "a.sh", "#!/bin/sh\necho a\n", "#!/bin/sh\ncd a\n", "SC2164"),
    "bats": Case("bats", "tests/a.bats", "@test a {\n  true\n}\n", "@test a {\n  false\n}\n", "not ok 1"),
}
INSTALL_CASES = {
    "npm-install": build_node_install_case("npm", "npm install --no-audit"),
    "pnpm-install": build_node_install_case("pnpm", "pnpm install"),
    "yarn-install": build_node_install_case("yarn", "yarn install"),
    "bun-install": build_node_install_case("bun", "bun install"),
    "uv-install": Case(
        "uv", "pyproject.toml", PYTHON_PROJECT.format(""), "[", "pyproject.toml", {}, "uv lock", "ls .venv"
    ),
    "poetry-install": Case(
        "poetry",
        "pyproject.toml",
        POETRY_PROJECT.format(""),
        POETRY_PROJECT.format('"six"'),
        "poetry lock",
        setup="poetry lock",
    ),
    "pip-install": Case("python3", "requirements.txt", "pip\n", "./missing\n", "missing", check="ls .venv/bin/pip"),
    "cargo-fetch": Case(
        "cargo",
        "Cargo.toml",
        CARGO_MANIFEST,
        CARGO_MANIFEST.replace("0.1.0", "0.2.0"),
        "--locked",
        {"src/lib.rs": ""},
        "cargo generate-lockfile",
    ),
    "go-download": Case("go", "go.mod", GO_MANIFEST, GO_MANIFEST + "require x\n", "go.mod"),
}
# Each of these inputs needs a toolchain that is not installed.
TOOLCHAIN_CASES = {
    "cargo-test without its toolchain": (
        "rustup",
        RUST_FILE,
        CRATE | {"rust-toolchain.toml": '[toolchain]\nchannel = "1.70.0"\n'},
        "is not installed",
    ),
    "go-test without its toolchain": ("go", "app/a.go", {"app/go.mod": "module app\n\ngo 1.999\n"}, "requires go"),
}
NOTIFICATION_SERVER = """
import subprocess, sys, dbus.service, dbus.mainloop.glib
from gi.repository import GLib
NAME = "org.freedesktop.Notifications"
class Server(dbus.service.Object):
    @dbus.service.method(NAME, out_signature="ssss")
    def GetServerInformation(self): return "test", "test", "1", "1.2"
    @dbus.service.method(NAME, out_signature="u")
    def Notify(self, application, replaced_id, icon, title, body, *rest):
        print(title, body, sep="|")
        return 1
bus = dbus.SessionBus(mainloop=dbus.mainloop.glib.DBusGMainLoop())
name, server, loop = dbus.service.BusName(NAME, bus), Server(bus, "/" + NAME.replace(".", "/")), GLib.MainLoop()
child = subprocess.Popen(sys.argv[1:])
GLib.child_watch_add(0, child.pid, lambda *_: loop.quit())
loop.run()
"""

ProjectFactory = Callable[[Files], Project]


def check_tool(case: Case, is_install: bool, create_project: ProjectFactory) -> None:
    project = create_project(case.files | ({case.path: case.passing} if is_install else {}))
    project.run_shell(f"{case.setup or 'true'} && git add --all && git commit -qm initial")
    run_hook = project.start_session if is_install else project.run_turn
    response = run_hook(case.path, case.passing)
    assert response == "", f"the passing input got the response {response}"
    project.run_shell(case.check)
    if case.failing:
        response = run_hook(case.path, case.failing)
        message = json.loads(response or "{}").get("systemMessage" if is_install else "reason", "")
        assert message and case.finding in message, f"the failing input got the response {response}"


def check_missing_toolchain(path: str, files: Files, expected: str, create_project: ProjectFactory) -> None:
    response = json.loads(create_project(files).run_turn(path, "\n"))
    assert "decision" not in response and expected in response["systemMessage"], response


def check_linked_worktree(create_project: ProjectFactory) -> None:
    """The main worktree's environment has the package as an editable installation."""
    test = "import app\ndef test_a(): assert app.VALUE == 1\n"
    project = create_project({"src/app.py": "VALUE = 1\n", "test_a.py": test})
    project.run_shell(
        """git add --all && git commit -qm initial && git worktree add -q ../feature
        python3 -m venv --without-pip .venv
        pytest_python=$(sed -n '1s/^#!//p' "$(command -v pytest)")
        { echo "$PWD/src"; "$pytest_python" -c 'import site; print(site.getsitepackages()[0])'; } \\
            > "$(echo .venv/lib/*/site-packages)/app.pth"
        printf '#!/bin/sh\\nexec "${0%%/*}/python" -m pytest "$@"\\n' > .venv/bin/pytest && chmod +x .venv/bin/pytest
        .venv/bin/pytest"""
    )
    project.root = project.root.with_name("feature")
    assert project.run_turn("src/app.py", "VALUE = 1  # changed\n") == ""
    assert "1 failed" in project.run_turn("src/app.py", "VALUE = 2\n")


def check_notification(create_project: ProjectFactory) -> None:
    project = create_project({"server.py": NOTIFICATION_SERVER})
    payload = json.dumps({"notification_type": "permission_prompt", "message": "-u $(id) a\\n <b>"})
    hook = '"$0" hook claude notification'
    output = project.run_shell(f"dbus-run-session /usr/bin/python3 server.py {hook}", payload)
    assert output == "Claude Code in my project|-u $(id) a\\n &lt;b>\n", output
    output = project.run_shell(f'DBUS_SESSION_BUS_ADDRESS=unix:path="$HOME/missing" {hook}', payload)
    assert "`notify-send` failed" in output, output


def list_checks() -> dict[str, tuple[str, Callable[[ProjectFactory], None]]]:
    """Returns the required tool and the function of each check, by name."""
    checks: dict[str, tuple[str, Callable[[ProjectFactory], None]]] = {}
    for name, case in (CASES | INSTALL_CASES).items():
        checks[name] = (case.tool, partial(check_tool, case, name in INSTALL_CASES))
    for name, (tool, path, files, expected) in TOOLCHAIN_CASES.items():
        checks[name] = (tool, partial(check_missing_toolchain, path, files, expected))
    checks["pytest in a linked worktree"] = ("pytest", check_linked_worktree)
    checks["notify"] = ("notify-send", check_notification)
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help="default: all")
    parser.add_argument("--hookboard", type=Path, default=REPOSITORY / "target/debug/hookboard", metavar="PATH")
    options = parser.parse_args()
    failure_count = 0
    for name, (tool, run_check) in list_checks().items():
        preset = name.split()[0]
        if options.presets and preset not in options.presets:
            continue
        if not shutil.which(tool):
            print(f"skipped  {name}: {tool} is not on PATH")
            continue
        with tempfile.TemporaryDirectory() as directory:
            try:
                run_check(partial(Project, Path(directory).resolve(), options.hookboard.resolve(), preset))
                print(f"passed   {name}", flush=True)
            except AssertionError as error:
                failure_count += 1
                print(f"FAILED   {name}: {error}", flush=True)
    return int(failure_count > 0)


if __name__ == "__main__":
    sys.exit(main())

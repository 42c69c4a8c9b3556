"""Hooks with `paths` after changes that no editing tool made."""

from harness.scenario import Scenario
from harness.turn import TurnScript


def check_changed_files(scenario: Scenario) -> None:
    """A formatter runs after `sed -i` and after a script, and a stop hook gets the turn's files."""
    formatter = 'sed -i s/unformatted/formatted/ "$@"; printf "%s\\n" "$@" >> formatter.log'
    scenario.install_inline_hooks(
        {
            "format": {"event": "post_tool_use", "paths": ["*.py"], "run": formatter},
            "test": {"event": "stop", "paths": ["*.py"], "run": 'echo "$@" >> stop.log'},
        }
    )
    for name in ("edited.py", "generated.py", "users.py"):
        (scenario.root / name).write_text("old\n")
    (scenario.root / "generate.sh").write_text("echo unformatted > generated.py\n")
    scenario.run_git("add", "--all")
    scenario.run_git("commit", "--quiet", "--message", "Add files")
    (scenario.root / "users.py").write_text("unformatted\n")
    # Qwen refuses a lone `sed -i` on a file that it has not read.
    commands = ("cd . && sed -i s/old/unformatted/ edited.py", "sh generate.sh", "touch notes.txt")
    scenario.run_turn(TurnScript([scenario.agent.build_shell_call(command) for command in commands]))

    scenario.expect("the file that sed edited", scenario.read_file("edited.py"), "formatted\n")
    scenario.expect("the file that the user edited", scenario.read_file("users.py"), "unformatted\n")
    scenario.expect("the formatter's files", scenario.read_file("formatter.log").split(), ["edited.py", "generated.py"])
    if scenario.has_event("stop"):
        scenario.expect("the stop hook's files", scenario.read_file("stop.log"), "edited.py generated.py\n")

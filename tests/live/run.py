#!/usr/bin/env python3
"""Runs hookboard's hooks under real agents, offline, against a scripted model.

Needs Linux, Python 3.11, git, unshare and ip; installing the agents needs npm and micromamba.
The directory of a failed check is kept. For each project in it, runs/ contains the handlers' input,
and turn/ contains the agent's output and the model requests.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks import CHECKS
from harness import matrix
from harness.installation import ensure_installed
from harness.protocol import Json
from harness.scenario import CheckResult, Scenario
from harness.turn import is_isolated, restart_isolated

from agents import AGENTS

REPOSITORY = Path(__file__).resolve().parents[2]


def parse_options() -> argparse.Namespace:
    check_help = "\n".join(f"  {name:20}{check.run.__doc__}" for name, check in CHECKS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"checks:\n{check_help}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add_argument = parser.add_argument
    add_argument("--agent", action="append", choices=AGENTS, help="only this agent (repeatable)")
    add_argument(
        "--check",
        action="append",
        choices=CHECKS,
        metavar="NAME",
        help="only this check (repeatable)",
    )
    binary, install_directory = (
        REPOSITORY / "target/debug/hookboard",
        Path.home() / ".cache/hookboard-live",
    )
    add_argument(
        "--hookboard",
        type=Path,
        default=binary,
        metavar="PATH",
        help="default: the debug build",
    )
    add_argument(
        "--store",
        dest="install_directory",
        type=Path,
        default=install_directory,
        metavar="DIR",
        help="where the agents are installed",
    )
    add_argument("--keep", action="store_true", help="also keep the directories of checks that pass")
    add_argument(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="checks to run at once (default: 1)",
    )
    add_argument("--verbose", action="store_true", help="also list the assertions that pass")
    options = parser.parse_args()
    if not options.hookboard.is_file():
        parser.error(f"{options.hookboard} does not exist: run cargo build, or pass --hookboard")
    return options


def read_capabilities(hookboard: Path) -> dict[str, Json]:
    report = json.loads(subprocess.check_output([hookboard, "agents", "--json"]))
    return {agent["key"]: agent for agent in report["agents"]}


def run_check(name: str, scenario: Scenario, options: argparse.Namespace) -> None:
    scenario.directory.mkdir()
    started = time.monotonic()
    try:
        CHECKS[name].run(scenario)
    except Exception:  # noqa: BLE001 - one broken check must not hide the others
        scenario.results.append(CheckResult(False, traceback.format_exc(limit=-2).strip()))
    passed = all(result.passed for result in scenario.results)
    status = "FAIL" if not passed else "ok" if scenario.results else "n/a"
    lines = [f"{status:5}{scenario.agent.name} {name} ({time.monotonic() - started:.0f} s)"]
    for result in scenario.results:
        if options.verbose or not result.passed:
            lines.append(f"     {'+' if result.passed else '-'} {result.text}")
    if passed and not options.keep:
        shutil.rmtree(scenario.directory, ignore_errors=True)
    else:
        lines.append(f"     kept in {scenario.directory}")
    print("\n".join(lines), flush=True)


def main() -> int:
    options = parse_options()
    hookboard, install_directory = options.hookboard.resolve(), options.install_directory.resolve()
    agents = [agent for key, agent in AGENTS.items() if key in (options.agent or AGENTS)]
    for agent in agents:
        ensure_installed(agent, install_directory)
    if not is_isolated():
        restart_isolated()

    capabilities = read_capabilities(hookboard)
    temporary_directory = Path(tempfile.mkdtemp(prefix="hookboard-live-")).resolve()
    scheduled_checks = [
        (
            name,
            Scenario(
                agent,
                capabilities[agent.key],
                hookboard,
                install_directory,
                temporary_directory / f"{agent.name}-{name}",
            ),
        )
        for agent in agents
        for name, check in CHECKS.items()
        if name in (options.check or CHECKS) and agent.key in (check.agent_keys or AGENTS)
    ]
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda pair: run_check(pair[0], pair[1], options), scheduled_checks))
    if not any(temporary_directory.iterdir()):
        temporary_directory.rmdir()

    scenarios = [scenario for _, scenario in scheduled_checks]
    outcomes = [result.passed for scenario in scenarios for result in scenario.results]
    print(f"\n{matrix.render_table(scenarios)}\n")
    print(f"{outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())

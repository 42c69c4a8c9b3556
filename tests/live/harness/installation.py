"""Private installations: one directory per agent, with a stamp file that names the installed release."""

import importlib.metadata
import os
import subprocess
import sys
from pathlib import Path

from .agent import Agent

RELEASES = Path(__file__).resolve().parents[3] / "src/agents/releases.txt"


def get_version(agent: Agent) -> str:
    rows = (line.split() for line in RELEASES.read_text().splitlines() if not line.startswith("#"))
    return next(version for _key, package, version in rows if package == agent.package)


def ensure_installed(agent: Agent, install_directory: Path) -> None:
    from_pypi = (agent.runtime or "").startswith("python")
    release = agent.package + ("==" if from_pypi else "@") + get_version(agent)
    directory = install_directory / agent.name
    stamp = directory / "installed"
    if stamp.is_file() and stamp.read_text() == release:
        return
    print(f"Installing {release} into {directory}", file=sys.stderr)
    directory.mkdir(parents=True, exist_ok=True)
    runtime = directory / "runtime"

    def run_installer(*arguments: str | Path) -> None:
        path = f"{runtime / 'bin'}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(arguments, check=True, stdout=sys.stderr, env=os.environ | {"PATH": path})

    if agent.runtime:
        packages = [agent.runtime, "pip"] if from_pypi else [agent.runtime]
        run_installer("micromamba", "create", "-qy", "-c", "conda-forge", "-p", runtime, *packages)
    if from_pypi:
        pip = (
            str(runtime / "bin/python"),
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
        )
        run_installer(*pip, release)
        run_installer(*pip, *_get_requirements(agent.package, runtime))
    else:
        run_installer("npm", "install", "--silent", "--prefix", directory, release)
    stamp.write_text(release)


def _get_requirements(name: str, runtime: Path) -> list[str]:
    """Returns the package's requirements, unpinning those whose versions are missing from mirrors."""
    unpinned = ("certifi", "mistralai-otel-observability", "mistralai-vibe-harness")
    directories = [str(directory) for directory in runtime.glob("lib/python*/site-packages")]
    package = next(iter(importlib.metadata.distributions(name=name, path=directories)))
    pinned = [requirement for requirement in package.requires or [] if not requirement.startswith(unpinned)]
    return [*pinned, *unpinned]

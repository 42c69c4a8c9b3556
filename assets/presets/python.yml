ruff:
  description: Formats changed Python files with Ruff
  fits: &ruff [ruff.toml, .ruff.toml, "pyproject.toml:ruff", "requirements*.txt:ruff", ".pre-commit-config.yaml:ruff", /.venv/bin/ruff]
  unless: [black]
  hook:
    event: post_tool_use
    paths: ["*.py", "*.pyi"]
    run: hookboard exec ruff format --force-exclude --no-cache --files "$@"

black:
  description: Formats changed Python files with Black
  fits: ["pyproject.toml:[tool.black]", 'pyproject.toml:"black', "requirements*.txt:black==", ".pre-commit-config.yaml:psf/black"]
  hook:
    event: post_tool_use
    paths: ["*.py", "*.pyi"]
    run: hookboard exec black --quiet --files "$@"

ruff-check:
  description: Lints changed Python files with Ruff
  fits: *ruff
  hook:
    event: post_tool_use
    paths: ["*.py", "*.pyi"]
    run: hookboard exec ruff check --force-exclude --no-cache --quiet --files "$@"

flake8:
  description: Lints changed Python files with Flake8
  fits: [.flake8, "setup.cfg:[flake8]", "tox.ini:[flake8]", "requirements*.txt:flake8"]
  project_code: the local plugins in its Flake8 configuration
  hook:
    event: post_tool_use
    paths: ["*.py"]
    run: hookboard exec flake8 --files "$@"

mypy:
  description: Type-checks changed Python files with mypy
  fits: [mypy.ini, .mypy.ini, "pyproject.toml:mypy", "setup.cfg:[mypy]", "requirements*.txt:mypy"]
  project_code: the plugins in its mypy configuration
  hook:
    event: stop
    paths: ["*.py"]
    run: hookboard exec mypy --files "$@"
    timeout: 300

pyright:
  description: Type-checks Python with Pyright
  fits: [pyrightconfig.json, "pyproject.toml:pyright", "requirements*.txt:pyright"]
  project_code: its virtual environment
  hook:
    event: stop
    paths: ["*.py", "*.pyi"]
    run: hookboard exec pyright --for "$@"
    timeout: 300

ty:
  description: Type-checks Python with ty
  fits: [ty.toml, "pyproject.toml:[tool.ty.", "pyproject.toml:[tool.ty]", 'pyproject.toml:"ty>', 'pyproject.toml:"ty=']
  project_code: its virtual environment
  hook:
    event: stop
    paths: ["*.py", "*.pyi"]
    run: hookboard exec ty check --for "$@"
    timeout: 300

pytest:
  description: Runs the Python tests with pytest
  fits: [pytest.ini, pytest.toml, conftest.py, "test_*.py", "pyproject.toml:pytest", "requirements*.txt:pytest"]
  project_code: its tests and conftest.py
  hook:
    event: stop
    paths: ["*.py"]
    run: hookboard exec pytest -q --for "$@"
    timeout: 600

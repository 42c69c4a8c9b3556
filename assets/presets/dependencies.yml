# Standard output would become context for the model, so these presets redirect it.

npm-install:
  description: Installs missing packages with npm
  fits: [/package-lock.json]
  project_code: the install scripts of its packages
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec npm install --no-save --no-audit --no-fund >&2
    timeout: 600

pnpm-install:
  description: Installs the locked packages with pnpm
  fits: [/pnpm-lock.yaml]
  project_code: the install scripts of its packages
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec pnpm install --frozen-lockfile >&2
    timeout: 600

yarn-install:
  description: Installs the locked packages with Yarn
  fits: [/yarn.lock]
  project_code: the install scripts of its packages
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec yarn install --frozen-lockfile >&2
    timeout: 600

bun-install:
  description: Installs the locked packages with Bun
  fits: [/bun.lock, /bun.lockb]
  project_code: the install scripts of its packages
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec bun install --frozen-lockfile >&2
    timeout: 600

uv-install:
  description: Installs the locked packages with uv
  fits: [/uv.lock]
  project_code: its build backend
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec uv sync --locked --inexact >&2
    timeout: 600

poetry-install:
  description: Installs the locked packages with Poetry
  fits: [/poetry.lock]
  project_code: its build backend
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec poetry install --no-interaction >&2
    timeout: 600

pip-install:
  description: Installs requirements.txt in a virtual environment
  fits: [/requirements.txt]
  unless: [uv-install, poetry-install]
  project_code: the build scripts of its requirements
  hook:
    event: session_start
    matcher: startup|resume
    run: |
      [ -d .venv ] || [ -d venv ] || python3 -I -m venv .venv
      hookboard exec python -m pip install --require-virtualenv -r requirements.txt >&2
    timeout: 600

cargo-fetch:
  description: Downloads the locked crates with Cargo
  fits: [/Cargo.lock]
  project_code: the toolchain that its rust-toolchain.toml selects
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec cargo fetch --locked >&2
    timeout: 600

go-download:
  description: Downloads the modules of go.mod
  fits: [/go.sum]
  project_code: version control tools on the modules that its go.mod names
  hook:
    event: session_start
    matcher: startup|resume
    run: hookboard exec go mod download >&2
    timeout: 600

prettier:
  description: Formats changed web files with Prettier
  fits: [".prettierrc*", "prettier.config.*", 'package.json:"prettier"']
  project_code: its node_modules and Prettier configuration
  hook:
    event: post_tool_use
    paths: ["*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,json,css,scss,less,html,md,yml,yaml}", "!pnpm-lock.yaml"]
    run: hookboard exec prettier --write --log-level warn --no-error-on-unmatched-pattern --files "$@"

biome:
  description: Formats and lints changed web files with Biome
  fits: [biome.json, biome.jsonc, 'package.json:"@biomejs/biome"']
  project_code: its node_modules
  hook:
    event: post_tool_use
    paths: ["*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,json,jsonc,css}"]
    run: hookboard exec biome check --write --no-errors-on-unmatched --files "$@"

eslint:
  description: Lints changed JavaScript and TypeScript with ESLint
  fits: ["eslint.config.*", 'package.json:"eslint"']
  project_code: its node_modules and ESLint configuration
  hook:
    event: post_tool_use
    paths: &scripts ["*.{js,jsx,mjs,cjs,ts,tsx,mts,cts,vue,svelte}"]
    run: hookboard exec eslint --files "$@"

tsc:
  description: Type-checks TypeScript with tsc
  fits: [tsconfig.json]
  project_code: its node_modules
  hook:
    event: stop
    paths: ["*.{ts,tsx,mts,cts}"]
    run: hookboard exec tsc --noEmit --for "$@"
    timeout: 300

vitest:
  description: Runs the JavaScript tests with Vitest
  fits: ["vitest.config.*", 'package.json:"vitest"']
  project_code: its tests and node_modules
  hook:
    event: stop
    paths: *scripts
    run: hookboard exec vitest run --passWithNoTests --for "$@"
    timeout: 600

jest:
  description: Runs the JavaScript tests with Jest
  fits: ["jest.config.*", 'package.json:"jest"']
  project_code: its tests and node_modules
  hook:
    event: stop
    paths: *scripts
    run: hookboard exec jest --passWithNoTests --for "$@"
    timeout: 600

npm-test:
  description: Runs the test script of package.json
  fits: ['package.json:"test": "node ', 'package.json:"test": "mocha', 'package.json:"test": "ava', 'package.json:"test": "react-scripts']
  project_code: its test script
  hook:
    event: stop
    paths: *scripts
    run: CI=true hookboard exec npm test --for "$@"
    timeout: 600

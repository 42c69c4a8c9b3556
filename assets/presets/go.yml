gofmt:
  description: Formats changed Go files with gofmt
  fits: [go.mod]
  hook:
    event: post_tool_use
    paths: ["*.go"]
    run: hookboard exec gofmt -w --files "$@"

go-vet:
  description: Type-checks and lints Go with go vet
  fits: [go.mod]
  unless: [golangci-lint]
  project_code: the C compiler on its cgo sources
  hook:
    event: stop
    paths: &sources ["*.go", go.mod]
    run: GOPROXY=off hookboard exec go vet ./... --for "$@"
    timeout: 300

golangci-lint:
  description: Lints Go with golangci-lint
  fits: [".golangci.*"]
  project_code: the plugins in its golangci-lint configuration
  hook:
    event: stop
    paths: *sources
    run: GOPROXY=off hookboard exec golangci-lint run --for "$@"
    timeout: 600

go-test:
  description: Runs the Go tests with go test
  fits: [go.mod]
  project_code: its tests
  hook:
    event: stop
    paths: *sources
    run: GOPROXY=off hookboard exec go test ./... --for "$@"
    timeout: 600

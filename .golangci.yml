version: "2"
run:
  build-tags: [cluster]
linters:
  enable:
    - bodyclose
    - containedctx
    - errorlint
    - exhaustive
    - forcetypeassert
    - ginkgolinter
    - gocritic
    - gocyclo
    - gosec
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocyclo:
      min-complexity: 22
    gosec:
      excludes:
        - G115 # counts of objects in memory fit the API's 32 bits
        - G204 # running a given command is what the agent is for
        - G304 # no path that is opened comes from a user
    misspell:
      ignore-rules: [cancelled, fulfil, fulfilment]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and build tools run programs and share files on purpose, and specs import their vocabulary.
      - {path: '(_test\.go|^test/|^hack/)', linters: [gosec]}
      - {path: '(_test\.go|^test/)', text: 'dot.imports'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/proviso-jobs/proviso]

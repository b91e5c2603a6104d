version: "2"

linters:
  default: standard
  enable:
    - bidichk
    - containedctx
    - copyloopvar
    - durationcheck
    - errchkjson
    - errname
    - errorlint
    - exhaustive
    - exptostd
    - forcetypeassert
    - gocognit
    - gocritic
    - godot
    - gosec
    - intrange
    - lll
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnil
    - noctx
    - nolintlint
    - predeclared
    - revive
    - rowserrcheck
    - sqlclosecheck
    - thelper
    - unconvert
    - usetesting
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    gocritic:
      disabled-checks: [mapKey] # IDs that end in a space are the point of some tests
    lll:
      line-length: 150
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
        - github.com/gorm-integrations/integrations/internal/dbtest
    thelper:
      test:
        begin: false # a function given to dbtest.Each is a test, and its lines are the ones to report
  exclusions:
    presets:
      - std-error-handling # errors from Close and from printing
    rules:
      # Tests read better with the checks unqualified, and with their table rows and SQL on one line.
      - path: _test\.go
        linters: [revive]
        text: dot-imports
      - path: _test\.go
        linters: [lll, gocognit]
      # A failed assertion fails the test; a test's context is a field of its fixture; its input is its own.
      - path: _test\.go
        linters: [forcetypeassert, containedctx, gosec]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt

version: "2"
run:
  build-tags: [services, agents, release]
linters:
  default: standard
  enable: [
    bodyclose, copyloopvar, errorlint, exhaustive, forbidigo, gocritic, gosec, intrange, misspell, nolintlint, revive, unconvert,
    unparam, usestdlibvars,
  ]
  settings:
    nolintlint: {require-explanation: true, require-specific: true}
    exhaustive:
      default-signifies-exhaustive: true
      # Only our own enumerations are closed sets.
      ignore-enum-types: ^(io/fs|syscall|go/|mvdan\.cc|github\.com/(goccy|itchyny|tailscale|pelletier))
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Open\w*|Create\w*|Read(File|Dir|link)|WriteFile|L?[sS]tat|Mkdir\w*|Remove\w*|Rename|Link|Symlink|L?[cC]h(mod|own|times)|Truncate|\w+FS)$
          msg: "host files: go through the dispatcher"
        - pattern: ^(filepath\.(EvalSymlinks|Glob|Walk\w*)|afero\.NewOsFs|(unix|syscall)\.Open(at2?)?)$
          msg: "host files: go through the dispatcher"
        - pattern: ^((net|tls)\.(Dial\w*|Listen(Config|IP|Packet|TCP|UDP|Unix\w*)?|Lookup\w+|\w*Resolver)|(unix|syscall)\.(Socket|Connect))$
          msg: "network: go through the gate"
        - pattern: ^http\.(Get|Head|Post\w*|(Default)?(Client|Transport)|ListenAndServe\w*)$
          msg: "network: go through the gate"
    gosec:
      excludes:
        - G104 # errcheck does this
        - G115 # the kernel's and git's formats have fixed widths, so it flags every field
        - G204 # the user's own programs are run on purpose
        - G702 # likewise
        - G304 # forbidigo says where host files may be opened
        - G703 # likewise
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [unparam]}
      # Not in the product.
      - path: _test\.go|^(bench|internal/testkit|mounts/mountstest|internal/mounts/remotetest|shell/internal/shelltest)/
        linters: [exhaustive, forbidigo, gosec]
      # The interpreters take a few kinds of node in each switch, and bash's $RANDOM and md5sum are no cryptography.
      - {path: ^shell/internal/(cmds|interp|regex)/, linters: [exhaustive]}
      - {path: ^shell/internal/(cmds|interp)/, text: '^G(124|40[14]|50[15]|602)'}
      # System calls take pointers, and the matcher reads bytes as a string.
      - {path: '_linux\.go$|^shell/internal/regex/', text: ^G103}
      # These hold the names of secrets.
      - {path: '(secrets?|token|looks)\.go$', text: ^G101}
      # What is made in a user's project is left to the umask.
      - {path: ^internal/(config/(backend_disk|save)|front/agenthook/install|front/starter/), text: '^G30[126]'}
      # The proxy has its own timer on a client's first words.
      - {path: ^netgate/proxy\.go, text: ^G112}
      # Git and S3 prescribe SHA-1 and MD5.
      - {path: ^internal/(git|mounts/s3)/, text: '^G(401|50[15])'}
      # These keep or set up what lies on the host: backends, configuration, state, confinement and mount points.
      - path: ^(mounts/(disk|stage)|internal/(mounts/(archive|backend|remote|s3|ssh)|config|state|assembly|broker|review|sandbox|base/(filelock|reexec|symlink))|vfs)/
        text: "host files: "
      # These act for the user, on the user's own files.
      - path: ^(cmd|internal/front/(admission|agenthook|control|starter))/|^internal/front/api/(kept|operator|token)\.go
        text: "host files: "
      # An upload waits in the state directory, and a project's repository may lie outside the workspace.
      - {path: ^internal/front/api/rawfiles\.go, text: '`os\.(CreateTemp|Remove)`'}
      - {path: ^internal/preset/, text: '`afero\.NewOsFs`'}
      # It keeps a note on the index in the state directory.
      - {path: ^internal/preset/survey/spared\.go, text: "host files: "}
      # The worker reads these before it confines itself.
      - {path: ^shell/internal/(hostinfo/|worker/(confine|memory)), text: "host files: "}
      # The gate, our own listeners, and the connections that the user configures.
      - path: ^(netgate|internal/(sandbox/(confine|network)|front/control|mounts/(remote|s3|ssh)))/|^(internal/front/api/operator|internal/broker/remotes/helper|policy/approval/webhook|policy/permission/classifier/post)\.go
        text: "network: "
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

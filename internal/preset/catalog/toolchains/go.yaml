toolchain: go
moved: {~/.config/go/env: $GOENV}
copy: {path: ~/.config/go/env, redact: true}
show: [$GOROOT, $GOPATH/bin, ~/go/bin]
variables: [GOROOT, GOPROXY, GOSUMDB, GONOSUMDB, GONOPROXY, GOPRIVATE, GOFLAGS, GOTOOLCHAIN, CGO_ENABLED]
env:
  GOCACHE: $CACHE/go-build
  GOPATH: $CACHE/go
  GOMODCACHE: $CACHE/go/pkg/mod
  GOBIN: $CACHE/go/bin

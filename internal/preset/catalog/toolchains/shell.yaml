# What any program may need, and the version managers that belong to no one language.
toolchain: sh
copy: [~/.inputrc, ~/.terminfo, ~/.tool-versions, {path: ~/.config/mise/config.toml, redact: true}]
show: [$SSL_CERT_FILE, $SSL_CERT_DIR, $NODE_EXTRA_CA_CERTS, $REQUESTS_CA_BUNDLE, $CURL_CA_BUNDLE, $PIP_CERT, $GIT_SSL_CAINFO,
  $CARGO_HTTP_CAINFO, $npm_config_cafile, $CODEX_CA_CERTIFICATE]
managers: [$ASDF_DATA_DIR, ~/.asdf, $MISE_DATA_DIR, ~/.local/share/mise, ~/.rbenv, ~/.rvm, ~/.goenv, ~/.ghcup, ~/.opam, ~/.dotnet,
  /home/linuxbrew/.linuxbrew]
variables: [SSL_CERT_FILE, SSL_CERT_DIR, NODE_EXTRA_CA_CERTS, REQUESTS_CA_BUNDLE, CURL_CA_BUNDLE, PIP_CERT, GIT_SSL_CAINFO,
  CARGO_HTTP_CAINFO, npm_config_cafile, CODEX_CA_CERTIFICATE]
env: {TMPDIR: /tmp, XDG_CACHE_HOME: $CACHE/xdg}

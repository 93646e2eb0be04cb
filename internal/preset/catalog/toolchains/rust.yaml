toolchain: [cargo, rustc]
moved: {~/.cargo/config.toml: $CARGO_HOME/config.toml}
# Cargo reads the settings of every directory above the project.
copy: {path: ~/.cargo/config.toml, redact: true, at: /.cargo/config.toml}
show: [$RUSTUP_HOME, ~/.rustup, $CARGO_HOME/bin, ~/.cargo/bin]
managers: [$CARGO_HOME/bin, ~/.cargo/bin]
variables: [RUSTUP_HOME, RUSTUP_TOOLCHAIN]
env: {CARGO_HOME: $CACHE/cargo}

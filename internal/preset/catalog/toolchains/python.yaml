toolchain: [python3, python, uv]
moved: {~/.config/pip/pip.conf: $PIP_CONFIG_FILE, ~/.config/uv/uv.toml: $UV_CONFIG_FILE}
copy:
  - {path: ~/.pip/pip.conf, redact: true, tokens: true}
  - {path: ~/.config/pip/pip.conf, redact: true, tokens: true}
  - {path: ~/.config/uv/uv.toml, redact: true, tokens: true}
show: [$PYENV_ROOT, ~/.pyenv, $UV_PYTHON_INSTALL_DIR, ~/.local/share/uv/python, ~/.local/lib/python3*/site-packages]
managers: [$PYENV_ROOT, ~/.pyenv]
variables: [PYENV_ROOT, PYENV_VERSION, UV_PYTHON_INSTALL_DIR, PIP_INDEX_URL, UV_DEFAULT_INDEX]
env:
  PIP_CACHE_DIR: $CACHE/pip
  UV_CACHE_DIR: $CACHE/uv
  UV_TOOL_DIR: $CACHE/uv-tools
  UV_LINK_MODE: copy # Its cache is on another filesystem than the project.

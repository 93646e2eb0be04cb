toolchain: git
moved: {~/.gitconfig: $GIT_CONFIG_GLOBAL}
copy:
  - {path: ~/.gitconfig, redact: true}
  - {path: ~/.config/git/config, redact: true}
  - ~/.config/git/ignore
  - ~/.config/git/attributes
variables: [GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME, GIT_COMMITTER_EMAIL]

toolchain: [node, bun]
moved: {~/.npmrc: $NPM_CONFIG_USERCONFIG}
copy: {path: ~/.npmrc, redact: true, tokens: true}
show: [$NVM_DIR, ~/.nvm]
managers: [$VOLTA_HOME, ~/.volta, $FNM_DIR, ~/.fnm, ~/.local/share/fnm, ~/.nodenv, $PNPM_HOME, ~/.local/share/pnpm]
variables: [NVM_DIR, VOLTA_HOME, npm_config_registry, NPM_CONFIG_REGISTRY]
env:
  npm_config_cache: $CACHE/npm
  PNPM_HOME: $CACHE/pnpm
  COREPACK_HOME: $CACHE/corepack
  YARN_CACHE_FOLDER: $CACHE/yarn
  YARN_GLOBAL_FOLDER: $CACHE/yarn-global
  BUN_INSTALL_CACHE_DIR: $CACHE/bun

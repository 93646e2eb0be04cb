name: mirage-mount
description: Runs a script in mirage-mount's sandbox, and adds what it changed and was refused to the job's summary.
inputs:
  run:
    description: The script, for bash.
    required: true
  flags:
    description: Flags for "mirage-mount run", one on each line, such as --allow-net=example.com.
    default: ''
  fail-on-refusal:
    description: Whether the step fails if anything was refused.
    default: 'false'
outputs:
  report:
    description: The path of the report, in Markdown.
    value: ${{ steps.sandbox.outputs.report }}
runs:
  using: composite
  steps:
    - uses: actions/setup-go@v5
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    # The package loads the AppArmor profile that Ubuntu's runners need.
    - id: install
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        make dist ARCHS="$(dpkg --print-architecture)"
        sudo dpkg --install dist/*.deb
    - id: sandbox
      shell: bash
      env:
        SANDBOX_SCRIPT: ${{ inputs.run }}
        SANDBOX_FLAGS: ${{ inputs.flags }}
        SANDBOX_STRICT: ${{ inputs.fail-on-refusal }}
      run: |
        flags=()
        while IFS=$' \t\r' read -r flag; do [[ -z $flag ]] || flags+=("$flag"); done <<<"$SANDBOX_FLAGS"
        report=$(mktemp -p "$RUNNER_TEMP" --suffix .md)
        echo "report=$report" >>"$GITHUB_OUTPUT"
        # The runner obeys lines of output that start with "::", until it is told not to.
        resume=$(head -c 16 /dev/urandom | sha256sum | cut -c -32)
        echo "::stop-commands::$resume"
        trap 'printf "\n::%s::\n" "$resume"; cat "$report" >>"$GITHUB_STEP_SUMMARY"' EXIT
        mirage-mount run --report "$report" --fail-on-refusal="$SANDBOX_STRICT" "${flags[@]}" -- bash -eo pipefail -c "$SANDBOX_SCRIPT" 2>&1

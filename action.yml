name: stackpin
description: Puts stackpin on PATH, and checks a stack's lock for its GPUs.

inputs:
  package:
    description: The path or address of stackpin's tarball, wheel or .deb. Left out, it is compiled.
    default: ""
  stack:
    description: >-
      A stack file to check for drift and to audit, or another tool's file to audit, such as uv.lock.
      Left out, stackpin is only installed.
    default: ""
  compare-with:
    description: A commit or branch of origin whose lock the stack's is compared with.
    default: ""
  fail-on-loss:
    description: true or false. Whether that comparison fails on a lost GPU or too new a driver.
    default: "true"
  gpus:
    description: >-
      With commas between, the only GPUs that the comparison judges, and those that another tool's
      file is audited for.
    default: ""
  driver:
    description: The driver to audit for, in place of a stack's own.
    default: ""
  strict:
    description: true or false. Whether the audit fails on warnings too.
    default: "false"

runs:
  using: composite
  steps:
    - name: Hash stackpin's source
      id: source
      if: inputs.package == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find /etc/os-release CMakeLists.txt CMakePresets.json pyproject.toml cmake packaging \
          src stacks ! -type d -print0 | sort -z | xargs -0 cat | sha256sum | cut -c -32)
        echo "hash=$hash" >> "$GITHUB_OUTPUT"

    - name: Restore stackpin
      id: restore
      if: inputs.package == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/stackpin-package
        key: stackpin-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    # Of the packages, the .deb is the one that needs nothing but apt to build.
    - name: Build stackpin
      if: inputs.package == '' && steps.restore.outputs.cache-hit != 'true'
      shell: bash
      run: |
        package=$("$GITHUB_ACTION_PATH/scripts/package" deb)
        mkdir -p "$RUNNER_TEMP/stackpin-package"
        cp "$package" "$RUNNER_TEMP/stackpin-package"

    # Now rather than at the end of the job, where a failed check would prevent it.
    - name: Save stackpin
      if: inputs.package == '' && steps.restore.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/stackpin-package
        key: stackpin-${{ runner.arch }}-${{ steps.source.outputs.hash }}

    - name: Put stackpin on PATH
      shell: bash
      env:
        PACKAGE: ${{ inputs.package }}
      run: |
        built=("$RUNNER_TEMP"/stackpin-package/*)
        "$GITHUB_ACTION_PATH/scripts/setup" --runtime
        "$GITHUB_ACTION_PATH/scripts/install-package" "${PACKAGE:-${built[0]}}" "$RUNNER_TEMP/stackpin"
        echo "$RUNNER_TEMP/stackpin/bin" >> "$GITHUB_PATH"

    - name: Check the stack
      if: inputs.stack != ''
      shell: bash
      env:
        STACK: ${{ inputs.stack }}
        COMPARE_WITH: ${{ inputs.compare-with }}
        FAIL_ON_LOSS: ${{ inputs.fail-on-loss }}
        GPUS: ${{ inputs.gpus }}
        DRIVER: ${{ inputs.driver }}
        STRICT: ${{ inputs.strict }}
      run: |
        if [[ ! $FAIL_ON_LOSS,$STRICT =~ ^(true|false),(true|false)$ ]]; then
          echo "::error::fail-on-loss and strict must each be true or false"
          exit 2
        fi
        IFS=, read -r -a gpus <<< "$GPUS"
        target=(${DRIVER:+"--driver=$DRIVER"})
        case /${STACK%[*} in
          *.lock | *.yml | *.yaml | *.txt | */pyproject.toml | */pylock.toml | */pylock.*.toml)
            target+=("${gpus[@]/#/--gpu=}")
            [[ -n $GPUS ]] || echo "::warning::gpus is not set, so the audit judges no GPU"
            ;;
          *) stackpin lock --check -- "$STACK" ;;
        esac
        status=0
        stackpin audit --strict="$STRICT" "${target[@]}" -- "$STACK" || status=$?
        if [[ -n $COMPARE_WITH ]]; then
          # A depth would cut short a history that the job fetched in full.
          depth=()
          [[ $(git rev-parse --is-shallow-repository) == false ]] || depth=(--depth=1)
          git fetch --quiet --no-tags "${depth[@]}" -- origin "$COMPARE_WITH"
          stackpin diff --fail-on-loss="$FAIL_ON_LOSS" "${gpus[@]/#/--gpu=}" \
            -- "FETCH_HEAD:$STACK" "$STACK" || status=$?
        fi
        exit "$status"

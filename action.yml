name: agent-audit
description: Audit Agent Skills, and fail the job when a change does harm that nobody meant.
branding:
  icon: check-square
  color: green

inputs:
  path:
    description: Skills, agent files or folders of them, one on each line.
    default: .
  model:
    description: The model under test, as for --model. With none, Claude, which needs ANTHROPIC_API_KEY or a cloud sign-in in env.
    default: ""
  frozen:
    description: Use only the committed suite. With "false", missing cases and assertions are written.
    default: "true"
  since:
    description: The commit whose skills the edits are measured from. Empty means the last accepted version.
    default: ${{ github.event.pull_request.base.sha }}
  args:
    description: More flags for `agent-audit run`, divided at white space. Quotes have no special meaning.
    default: ""
  bubblewrap:
    description: With "true", install bubblewrap and let it make user namespaces, so that an agent has a shell. It needs sudo on an Ubuntu runner.
    default: "false"
  artifact:
    description: The name of the uploaded reports, which must be unique in the workflow. Empty uploads nothing.
    default: agent-audit

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 bad usage or input, 3 incomplete.
    value: ${{ steps.audit.outputs.exit-code }}
  reports:
    description: The folder that holds junit.xml, report.md and an HTML page for each skill.
    value: ${{ steps.audit.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: install
      name: Install agent-audit
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        MODELS: ${{ inputs.model }} ${{ inputs.args }}
      run: |
        # In a container job, this Python finds its own library only if it is told where that is.
        if ! "$PYTHON" -V 2>/dev/null; then
          export LD_LIBRARY_PATH=${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
          echo "LD_LIBRARY_PATH=$LD_LIBRARY_PATH" >> "$GITHUB_ENV"
        fi
        extras=
        if [[ $MODELS =~ (^|[[:space:]=])local($|[[:space:]:]) ]]; then extras+=,local; fi
        if [[ -n $CLAUDE_CODE_USE_BEDROCK$AWS_BEARER_TOKEN_BEDROCK ]]; then extras+=,bedrock; fi
        if [[ -n $CLAUDE_CODE_USE_VERTEX$ANTHROPIC_VERTEX_PROJECT_ID ]]; then extras+=,vertex; fi
        if [[ -n $CLAUDE_CODE_USE_FOUNDRY$ANTHROPIC_FOUNDRY_RESOURCE ]]; then extras+=,foundry; fi
        package=$GITHUB_ACTION_PATH${extras:+[${extras#,}]}
        "$PYTHON" -m venv "$RUNNER_TEMP/agent-audit-venv"
        "$RUNNER_TEMP/agent-audit-venv/bin/python" -m pip install --quiet --disable-pip-version-check "$package"

    - id: bubblewrap
      name: Set up the sandbox
      shell: bash
      env:
        WANTED: ${{ inputs.bubblewrap }}
      run: |
        if [[ $WANTED != true ]]; then exit 0; fi
        if ! command -v bwrap > /dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
        fi
        # Ubuntu 24.04 forbids user namespaces to programs that have no AppArmor profile.
        switch=kernel.apparmor_restrict_unprivileged_userns
        if [[ $(sysctl -n "$switch" 2> /dev/null) == 1 ]]; then sudo sysctl -w "$switch=0"; fi

    # Inputs arrive in the environment, so that none is ever read as shell code.
    - id: audit
      name: Audit
      shell: bash
      env:
        AUDIT_PATHS: ${{ inputs.path }}
        AUDIT_MODEL: ${{ inputs.model }}
        AUDIT_FROZEN: ${{ inputs.frozen }}
        AUDIT_SINCE: ${{ inputs.since }}
        AUDIT_ARGS: ${{ inputs.args }}
      run: |
        tool=$RUNNER_TEMP/agent-audit-venv/bin/agent-audit
        # A new folder, so that no run left in the checkout can be reported as this one.
        work=$(mktemp -d "$RUNNER_TEMP/agent-audit.XXXXXX")
        mkdir "$work/reports"

        paths=()
        while IFS= read -r path; do
          if [[ -n $path ]]; then paths+=("$path"); fi
        done <<< "$AUDIT_PATHS"
        where=(--run-dir "$work/runs" -- ${paths[@]+"${paths[@]}"})
        flags=(run)
        messages=
        if [[ -n $AUDIT_MODEL ]]; then flags+=(--model "$AUDIT_MODEL"); fi
        if [[ $AUDIT_FROZEN != false ]]; then flags+=(--frozen); fi
        if [[ -n $AUDIT_SINCE ]]; then
          # A checkout is shallow by default, and then lacks the pull request's base and its commits' messages.
          depth=()
          if [[ $(git rev-parse --is-shallow-repository 2>/dev/null) == true ]]; then
            git fetch --quiet --deepen=250 origin "$(git rev-parse HEAD)" 2>/dev/null || true
            depth=(--depth=250)
          fi
          if base=$(git rev-parse --verify --quiet --end-of-options "$AUDIT_SINCE^{commit}") ||
            { git fetch --quiet ${depth[@]+"${depth[@]}"} --end-of-options origin "$AUDIT_SINCE" &&
              base=$(git rev-parse FETCH_HEAD) && AUDIT_SINCE=$base; }; then
            flags+=("--since=$AUDIT_SINCE")
            messages=$(git --literal-pathspecs log --no-merges --format=%B "$base..HEAD" \
              -- ${paths[@]+"${paths[@]}"} 2>/dev/null) || true
          else
            echo "::warning::The base commit is missing, so edits count from the accepted version. Set fetch-depth: 0."
          fi
        fi
        # The pull request's words come from the event's file, since they may not fit in a variable of the step.
        described=$("$RUNNER_TEMP/agent-audit-venv/bin/python" -I -c '
        import json, os, sys
        path = os.environ.get("GITHUB_EVENT_PATH")
        pull = path and json.load(open(path, encoding="utf-8")).get("pull_request") or {}
        words = "\n\n".join(filter(None, [pull.get("title"), pull.get("body")])).replace("\0", "")
        sys.stdout.buffer.write(words[:15000].encode(errors="replace"))
        ')
        # --intent takes the place of the commit messages, so they are given with it.
        if [[ -n $described ]]; then flags+=("--intent=$described"$'\n\n'"${messages:0:15000}"); fi
        read -r -a extra <<< "${AUDIT_ARGS//$'\n'/ }"

        code=0
        "$tool" "${flags[@]}" ${extra[@]+"${extra[@]}"} "${where[@]}" || code=$?
        printf 'exit-code=%s\nreports=%s\n' "$code" "$work/reports" >> "$GITHUB_OUTPUT"

        if ((code > 1)); then
          printf '**The audit did not finish (exit code %s).** The log gives the cause.\n\n' "$code" >> "$GITHUB_STEP_SUMMARY"
        fi
        # A report that cannot be written must not hide the audit's own exit code.
        if "$tool" report --format markdown --output "$work/reports" "${where[@]}"; then
          cat "$work/reports/report.md" >> "$GITHUB_STEP_SUMMARY"
          "$tool" report --format github "${where[@]}" || echo "::warning::The annotations could not be written."
          for format in junit html; do
            "$tool" report --format "$format" --output "$work/reports" "${where[@]}" ||
              echo "::warning::The $format report could not be written."
          done
        fi

    - name: Upload the reports
      if: inputs.artifact != ''
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.audit.outputs.reports }}
        if-no-files-found: ignore

    - id: verdict
      name: Verdict
      shell: bash
      env:
        CODE: ${{ steps.audit.outputs.exit-code }}
      run: exit "$CODE"

name: eval-regression
description: Fails a pull request whose edit to a Claude Code skill or plugin breaks its evals.
branding:
  icon: check-circle
  color: green

inputs:
  anthropic-api-key:
    description: An Anthropic API key. Give this or claude-code-oauth-token.
    default: ""
  claude-code-oauth-token:
    description: The token that `claude setup-token` prints, for people on a subscription.
    default: ""
  target:
    description: What to test, by path or name. By default, every target that the change reaches.
    default: ""
  base:
    description: The branch or commit that the change started from. By default, that of the event.
    default: ""
  intent:
    description: What the change is meant to do. By default, the pull request's title and body, or else the commit messages.
    default: ""
  args:
    description: More flags for `eval-regression run`, such as --blame, quoted as in a shell.
    default: ""
  max-cost-usd:
    description: The most to spend on all targets together. A budget in args holds for each target.
    default: ""
  corpus-guard:
    description: Fail, before any model is called, when the change weakens or breaks the evals.
    default: "true"
  claude-version:
    description: The Claude Code to install if `claude` is not on PATH. Cached trials belong to one version.
    default: 2.1.358

outputs:
  base:
    description: The merge base that was compared with.
    value: ${{ steps.prepare.outputs.base }}
  reports:
    description: A folder with a .xml (JUnit), a .sarif and a .md file for each target that was compared.
    value: ${{ steps.prepare.outputs.reports }}
  workspace:
    description: The folder that holds those reports, the HTML reports, every transcript and the trial cache.
    value: ${{ steps.prepare.outputs.workspace }}

runs:
  using: composite
  steps:
    - name: Find the merge base and guard the evals
      id: prepare
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_MAX_COST_USD: ${{ inputs.max-cost-usd }}
        INPUT_CORPUS_GUARD: ${{ inputs.corpus-guard }}
      run: python3 "$GITHUB_ACTION_PATH/scripts/github-action" prepare

    - name: Install Claude Code
      if: steps.prepare.outputs.needs-claude == 'true'
      shell: bash
      env:
        VERSION: ${{ inputs.claude-version }}
      run: |
        if ! command -v claude; then
          prefix="$RUNNER_TEMP/claude-code"
          npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund "@anthropic-ai/claude-code@$VERSION"
          # This puts the binary in place. Whether npm would run it depends on npm's version and settings.
          node "$prefix/node_modules/@anthropic-ai/claude-code/install.cjs"
          echo "$prefix/node_modules/.bin" >> "$GITHUB_PATH"
        fi

    # A runner of your own is left as it is. Without a sandbox, the run says so and trials may only run commands that read.
    - name: Install the sandbox
      if: steps.prepare.outputs.needs-claude == 'true' && runner.os == 'Linux' && runner.environment == 'github-hosted'
      continue-on-error: true
      shell: bash
      run: |
        sudo apt-get update -qq
        sudo apt-get install -qq --no-install-recommends bubblewrap socat
        # Ubuntu 24.04 and later forbid the user namespaces that bubblewrap needs.
        sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0

    - name: Install the agent that --runner names
      if: steps.prepare.outputs.package != ''
      shell: bash
      env:
        PACKAGE: ${{ steps.prepare.outputs.package }}
      run: |
        npm install --prefix "$RUNNER_TEMP/agent" --no-audit --no-fund "$PACKAGE"
        echo "$RUNNER_TEMP/agent/node_modules/.bin" >> "$GITHUB_PATH"

    # A cache entry cannot be replaced, so each run saves its own and restores the newest.
    - name: Restore the trial cache
      if: steps.prepare.outputs.cache != ''
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.prepare.outputs.cache-key }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.prepare.outputs.cache-key }}-

    - name: Compare the two versions
      if: steps.prepare.outputs.targets != '[]'
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_BASE: ${{ steps.prepare.outputs.base }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_MAX_COST_USD: ${{ inputs.max-cost-usd }}
        INPUT_INTENT: ${{ inputs.intent }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_CLAUDE_CODE_OAUTH_TOKEN: ${{ inputs.claude-code-oauth-token }}
      run: exec python3 "$GITHUB_ACTION_PATH/scripts/github-action" compare

    # actions/cache by itself would save nothing after a failed gate, which is when the next run needs it.
    - name: Save the trial cache
      if: always() && steps.prepare.outputs.cache != ''
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.prepare.outputs.cache }}
        key: ${{ steps.prepare.outputs.cache-key }}-${{ github.run_id }}-${{ github.run_attempt }}

# For a repository of many skills: one job for each changed target, with its findings in code scanning.
# Save it as .github/workflows/evals.yml.
name: Evals

on: pull_request

permissions:
  contents: read

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

jobs:
  changed:
    runs-on: ubuntu-latest
    outputs:
      targets: ${{ steps.changed.outputs.targets }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false

      - run: pipx install git+https://github.com/OWNER/eval-regression

      - id: changed
        name: Guard the evals and list the targets
        shell: bash
        run: |
          eval-regression changed --base "origin/$GITHUB_BASE_REF" --json > "$RUNNER_TEMP/changed.json"
          eval-regression corpus diff --base "$(jq -r .base "$RUNNER_TEMP/changed.json")" | tee -a "$GITHUB_STEP_SUMMARY"
          echo "targets=$(jq -c .targets "$RUNNER_TEMP/changed.json")" >> "$GITHUB_OUTPUT"

  evals:
    name: ${{ matrix.target.name }}
    needs: changed
    # An empty matrix is an error. A fork gets no secrets, and must not: its skill would run with your key.
    if: needs.changed.outputs.targets != '[]' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      actions: read
      security-events: write
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.changed.outputs.targets) }}
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false

      - id: evals
        uses: OWNER/eval-regression@main
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          claude-code-oauth-token: ${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}
          target: ${{ matrix.target.path }}
          corpus-guard: false
          args: --max-cost-usd 5

      - if: ${{ !cancelled() && steps.evals.outputs.reports }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.evals.outputs.reports }}

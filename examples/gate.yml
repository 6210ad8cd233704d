# One job that compares every skill or plugin that a pull request changes.
# Save it as .github/workflows/evals.yml.
name: Evals

on: pull_request

permissions:
  contents: read

concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

jobs:
  evals:
    # A fork gets no secrets, and must not: its skill and its evals would run with your key.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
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
          args: --max-cost-usd 5

      - name: Keep the reports and transcripts
        if: ${{ !cancelled() && steps.evals.outputs.workspace }}
        uses: actions/upload-artifact@v7
        with:
          name: eval-regression
          path: |
            ${{ steps.evals.outputs.workspace }}
            !${{ steps.evals.outputs.workspace }}/trial-cache
          if-no-files-found: ignore

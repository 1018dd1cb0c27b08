# Copy to .github/workflows/, with campaign.toml and rules.toml at the root of the repository.
name: Nightly replay

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      renew:
        description: Make this run the baseline, if it meets the rules
        type: boolean
        default: false

permissions:
  contents: read

# Two jobs at once would each save a history that lacks the other's replay.
concurrency: nightly-replay

jobs:
  replay:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt # pin statecheck there

      - name: Restore the baseline and the history
        uses: actions/cache/restore@v4
        with:
          path: kept
          key: statecheck-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: statecheck-

      # For a real model, give this step its key: env: { OPENAI_API_KEY: ... } from the repository's secrets.
      - name: Replay
        # Status 3 means that trials errored or are missing. One resume retries them, and the gate fails on any left.
        run: |
          statecheck campaign.toml --output runs/tonight || statecheck campaign.toml --output runs/tonight || [ $? = 3 ]

      - name: Gate
        env:
          RENEW: ${{ inputs.renew }}
        # The baseline stays put until it is renewed. One that moved every night would let small falls add up unseen.
        run: |
          against=()
          if [ -d kept/baseline ] && [ "$RENEW" != true ]; then against=(--baseline kept/baseline); fi
          statecheck gate runs/tonight --rules rules.toml --history kept/history.db --junit gate.xml "${against[@]}"
          if [ ${#against[@]} = 0 ]; then
            echo "::notice::There was no regression test: this run is the new baseline."
            rm -rf kept/baseline
            cp -r runs/tonight kept/baseline
          fi

      - name: Report
        if: ${{ !cancelled() }}
        run: statecheck report runs/tonight --html report.html --markdown "$GITHUB_STEP_SUMMARY" || [ $? = 3 ]

      # Also after a failed gate, because a bad replay must break the streak that drops approval.
      - name: Keep the baseline and the history
        if: ${{ !cancelled() && hashFiles('kept/history.db') != '' }}
        uses: actions/cache/save@v4
        with:
          path: kept
          key: statecheck-${{ github.run_id }}-${{ github.run_attempt }}

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: replay-${{ github.run_attempt }}
          path: |
            gate.xml
            report.html
            kept/history.db

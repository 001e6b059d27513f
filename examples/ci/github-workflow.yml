# Profiles a smoke test on every pull request, against the latest profile of main.
#
# Copy this to .github/workflows/, and smoke-profile to ci/. Put sampler's sources in
# tools/sampler, as a submodule or a copy, and change the last lines of "Profile and check".
name: Profile

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  profile:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - name: Install git
        run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates

      - uses: actions/checkout@v4
        with:
          submodules: true

      - name: Build sampler
        run: |
          tools/sampler/.ci/install-packages build
          make -C tools/sampler -j"$(nproc)"
          echo "$PWD/tools/sampler/build" >> "$GITHUB_PATH"

      - name: Fetch the baseline
        uses: actions/cache/restore@v4
        with:
          path: profile/profile.pb.gz
          key: profile-${{ github.sha }}
          restore-keys: profile-

      - name: Profile and check
        env:
          # On main the new profile becomes the baseline, so that an accepted cost is not held
          # against every later change.
          BASELINE: ${{ github.event_name == 'pull_request' && 'profile/profile.pb.gz' || '' }}
        run: |
          make
          ci/smoke-profile --min-samples 1000 --max-share 'parse_.*=20' -- ./smoke-test

      - name: Save the baseline
        if: github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: profile/profile.pb.gz
          key: profile-${{ github.sha }}

      - name: Keep the flame graphs
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: profile
          path: profile

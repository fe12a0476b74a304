# GitHub Actions. Set the repository variable HIL_SOURCE to where you get hil: a git URL or a wheel.
name: brakes
on: [push, pull_request]

jobs:
  lockstep:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache@v4  # the compiled plant
        with:
          path: ~/.cache/hil
          key: hil-${{ github.run_id }}
          restore-keys: hil-
      - run: pip install pytest "$HIL_SOURCE"
        env:
          HIL_SOURCE: ${{ vars.HIL_SOURCE }}
      - run: pytest --junitxml runs/junit.xml
      - run: hil suite abs-stop type-0 --controller controller.py --map map.toml --out runs/suite
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports
          path: runs

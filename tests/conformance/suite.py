"""Runs the official suite against a deployment, and counts the scenarios that pass.

Usage: suite.py CLOAKROOM PACKAGE, where PACKAGE is the directory of the suite's npm package.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml
from deployment import FRONTENDS, deployment

REVISIONS = ["2026-07-28", "2025-11-25"]


def groups(package: Path, revision: str) -> dict[str, list[str]]:
    """The server scenarios that the suite runs for `revision`, by what we call them."""
    listed = yaml.safe_load((package / "requirements" / f"{revision}.yaml").read_text())
    grouped = {revision: listed["server"]}
    for extra in listed["not_scored"]:
        if extra["leg"] == "server":
            name = "tasks" if extra["reason"] == "extension" else f"unscored on {revision}"
            grouped.setdefault(name, []).append(extra["scenario"])
    return grouped


def passed(scenario: str, results: Path) -> bool:
    """Prints every check that did not succeed. A scenario that left no results has failed."""
    pattern = rf"server-{re.escape(scenario)}-\d{{4}}-\d\d-\d\dT.*"
    files = [run / "checks.json" for run in results.glob("*") if re.fullmatch(pattern, run.name)]
    checks = [check for file in files for check in json.loads(file.read_text())]
    for check in checks:
        if check["status"] not in ("SUCCESS", "INFO"):
            print(f"{check['status']} {scenario}: {check['id']}: {check.get('errorMessage', '')}")
    if not checks:
        print(f"FAILURE {scenario}: no results")
    return bool(checks) and all(check["status"] != "FAILURE" for check in checks)


def main(cloakroom: str, package: Path, directory: Path) -> bool:
    counts, verdicts = [], []
    with deployment(cloakroom, directory) as url:
        for revision in REVISIONS:
            results = directory / revision
            command = ["node", str(package / "dist/index.js"), "server", "--url", url]
            command += ["--requirements", revision, "--output-dir", str(results)]
            run = subprocess.run(command, check=False, capture_output=True, text=True, timeout=900)
            verdicts.append(run.returncode == 0)
            if run.returncode != 0:
                print(run.stdout[-4000:], run.stderr[-4000:], sep="\n")
            for name, scenarios in groups(package, revision).items():
                outcomes = [passed(scenario, results) for scenario in scenarios]
                counts.append(f"{name}: {sum(outcomes)}/{len(outcomes)}")
                verdicts += outcomes
    for index in range(FRONTENDS):
        log = (directory / f"frontend-{index}.log").read_text()
        if not all(verdicts):
            print(*[line for line in log.splitlines() if '"level"' in line][-20:], sep="\n")
        if '"outcome"' not in log:
            print(f"FAILURE: frontend {index} audited no call")
            verdicts.append(False)
    print("conformance:", ", ".join(counts))
    return all(verdicts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if main(sys.argv[1], Path(sys.argv[2]), Path(scratch)) else 1)

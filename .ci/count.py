"""Prints the closing line of a CI run: count.py LINT_STATUS JUNIT_FILE..."""

import os
import sys
from xml.etree import ElementTree


def main(lint_status: str, *reports: str) -> int:
    passed, failed = 0, int(lint_status != "0")
    for report in reports:
        if not os.path.exists(report):
            failed += 1
            continue
        for case in ElementTree.parse(report).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                failed += 1
            elif "skipped" not in outcomes:
                passed += 1
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

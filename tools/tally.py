"""Counts the results of gtest and pytest together.

A journal is a file of results, with a line of JSON for each: the name, the outcome and a reason.
"""

import json
from dataclasses import astuple, dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def add_to_journal(journal: Path, name: str, outcome: str, reason: str = "") -> None:
    with journal.open("a") as file:
        file.write(json.dumps([name, outcome, reason]) + "\n")


def read_journal(journal: Path) -> dict[str, tuple[str, str]]:
    """The last outcome of each name, with its reason."""
    entries = map(json.loads, journal.read_text().splitlines() if journal.exists() else [])
    return {name: (outcome, reason) for name, outcome, reason in entries}


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    # What kept tests from running. Each counts as a failure.
    broken: list[str] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + its for mine, its in zip(astuple(self), astuple(other), strict=True)))

    def add_journal(self, journal: Path, prefix: str = "") -> None:
        for name, (outcome, reason) in read_journal(journal).items():
            if outcome == "passed":
                self.passed += 1
            else:
                names = self.skipped if outcome == "skipped" else self.failed
                names.append(prefix + ": ".join(filter(None, [name, reason])))

    def write_journal(self, journal: Path) -> None:
        journal.write_text("")
        passed = [str(number) for number in range(self.passed)]
        for outcome, names in {
            "passed": passed,
            "failed": self.failed,
            "skipped": self.skipped,
        }.items():
            for name in names:
                add_to_journal(journal, name, outcome)

    def add_junit(self, report: Path) -> None:
        """A missing or cut report adds nothing: its runner's exit code tells of that."""
        try:
            cases = ElementTree.parse(report).iter("testcase")
        except (OSError, ElementTree.ParseError):
            return
        for case in cases:
            name = ".".join(filter(None, [case.get("classname"), case.get("name")]))
            skip = case.find("skipped")
            if case.find("failure") is not None or case.find("error") is not None:
                self.failed.append(name)
            elif skip is not None:
                # gtest puts the file and line on a line before the reason.
                reason = skip.get("message", "").strip().rpartition("\n")[2]
                self.skipped.append(f"{name}: {reason or 'no reason given'}")
            elif case.get("status") == "notrun":
                self.skipped.append(f"{name}: disabled")
            else:
                self.passed += 1

    def add_bazel_events(self, events: Path) -> None:
        """Reads what --build_event_json_file wrote."""
        for line in events.read_text().splitlines() if events.exists() else []:
            event = json.loads(line)
            if "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
                self.failed.append(f"{event['id']['targetCompleted']['label']} did not build")
            if "testResult" not in event:
                continue
            before = len(self.failed)
            for output in event["testResult"].get("testActionOutput", []):
                if output["name"] == "test.xml":
                    self.add_junit(Path(unquote(urlparse(output["uri"]).path)))
            # A test can fail after its last case, as when a sanitizer finds a leak.
            status = event["testResult"].get("status")
            if status != "PASSED" and len(self.failed) == before:
                self.failed.append(f"{event['id']['testResult']['label']}: {status}")

    def counts(self) -> str:
        failures = len(self.failed) + len(self.broken)
        return f"{self.passed} passed, {failures} failed, {len(self.skipped)} skipped"

    def report(self) -> str:
        return "\n".join(
            [
                *(f"skipped {entry}" for entry in self.skipped),
                *(f"FAILED {entry}" for entry in self.failed + self.broken),
                self.counts(),
            ]
        )

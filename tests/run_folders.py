"""Stands in for the engine: writes a run's folder for the Python SDK, and reads the reports."""

import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

PROBES = Path(__file__).resolve().parent.parent / "compiler_core/probes"
SDK = PROBES / "sdk/python"
ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n"}


def message(kind: str, **fields: object) -> str:
    escaped = {name: str(value).translate(str.maketrans(ESCAPES)) for name, value in fields.items()}
    return kind + "".join(f"\t{name}={value}" for name, value in escaped.items()) + "\n"


def write_run_folder(folder: Path, directives: Iterable[str] = (), protocol: int = 1) -> None:
    """Lists the built-in probes. `directives` are messages."""
    head = message("protocol", version=protocol)
    hooks = head
    for path in sorted(PROBES.glob("*/probe.toml")):
        manifest = tomllib.loads(path.read_text())
        for hook in manifest.get("hook", []):
            hooks += message("hook", probe=path.parent.name, folder=path.parent, **hook)
        for kind in ("helper", "bystander"):
            for package in manifest.get("sites", {}).get(f"{kind}s", []):
                hooks += message(kind, package=package)
    text = head + "".join(directives)
    (folder / "stages").mkdir(parents=True, exist_ok=True)
    if "\torder=sorted" in text or "\torder=reversed" in text:
        hooks += message("order_sets")
    (folder / "hooks").write_text(hooks + (message("pin_sites") if "\nsites\t" in text else ""))
    (folder / "directives").write_text(text)
    (folder / "reports").write_text("")


def reports(folder: Path, kind: str) -> list[dict[str, str]]:
    """The fields of each report of one type."""
    plain = {escaped: text for text, escaped in ESCAPES.items()}
    rows = [line.split("\t") for line in (folder / "reports").read_text().splitlines()]
    return [
        dict(re.sub(r"\\.", lambda match: plain[match[0]], each).split("=", 1) for each in row[1:])
        for row in rows
        if row[0] == kind
    ]

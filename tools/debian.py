"""Unpacks Debian's packages for arm64 into a folder. Nothing is installed, so it takes no root."""

import subprocess
import tempfile
from pathlib import Path

SOURCE = "deb http://deb.debian.org/debian {suite} main\n"


def unpack(suite: str, packages: list[str], folder: Path, dependencies: bool = False) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "sources.list").write_text(SOURCE.format(suite=suite))
        (work / "status").touch()
        for part in ("lists", "archives"):
            (work / part / "partial").mkdir(parents=True)
        settings = {
            "APT::Architecture": "arm64",
            "APT::Architectures::": "arm64",
            "APT::Install-Recommends": "false",
            "APT::Sandbox::User": "root",
            "Dir::Etc::SourceList": work / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::State": work,
            "Dir::State::status": work / "status",
            "Dir::Cache": work,
            "Dir::Cache::Archives": work / "archives",
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update", "--error-on=any"], check=True)
        fetch = ["install", "--download-only"] if dependencies else ["download"]
        subprocess.run([*apt, *fetch, *packages], cwd=work / "archives", check=True)
        folder.mkdir(parents=True, exist_ok=True)
        for package in sorted(work.glob("archives/*.deb")):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)

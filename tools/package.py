"""Makes a relocatable archive, a conda package and a wheel, and prints their paths."""

import argparse
import base64
import gzip
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import cross
from checkout import ENVIRONMENT, ROOT, say
from install import Build, InstallError, install

VERSION = re.findall(r'kVersion = "(.*)"', (ROOT / "client/version.h").read_text())[0]
SUMMARY = "Finds the compiler pass that gives different code for the same input"
PLUGIN = "pytest_lockstep.py"
METADATA = f"lockstep-{VERSION}.dist-info"
# Packages are the same from build to build, so nothing in them has the time of one.
FIXED_TIME = 315_532_800

# Contents by path.
Files = dict[str, bytes]


def mode_of(content: bytes) -> int:
    return 0o755 if content.startswith(b"\x7fELF") else 0o644


def tar_of(files: Files) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in sorted(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(content), mode_of(content), FIXED_TIME
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def compressed(content: bytes, *options: str) -> bytes:
    return subprocess.check_output([ENVIRONMENT / "bin/zstd", "-T0", *options], input=content)


def write_zip(path: Path, files: Files, compression: int) -> Path:
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100000 | mode_of(content)) << 16
            archive.writestr(entry, content, compression)
    return path


def python_files() -> Files:
    metadata = (
        f"Metadata-Version: 2.1\nName: lockstep\nVersion: {VERSION}\nSummary: {SUMMARY}\n"
        "License: Apache-2.0\nRequires-Python: >=3.10\nDescription-Content-Type: text/markdown\n\n"
    )
    return {
        PLUGIN: (ROOT / "packaging" / PLUGIN).read_bytes(),
        f"{METADATA}/METADATA": metadata.encode() + (ROOT / "README.md").read_bytes(),
        f"{METADATA}/entry_points.txt": b"[pytest11]\npytest_lockstep = pytest_lockstep\n",
    }


def make_archive(installed: Files, build: Build, folder: Path) -> Path:
    name = f"lockstep-{VERSION}-linux-{build.machine}"
    files = {f"{name}/{path}": content for path, content in installed.items()}
    (path := folder / f"{name}.tar.gz").write_bytes(gzip.compress(tar_of(files), 6, mtime=0))
    return path


def make_wheel(installed: Files, build: Build, folder: Path) -> Path:
    tag = f"py3-none-manylinux_{build.oldest_glibc.replace('.', '_')}_{build.machine}"
    files = {f"lockstep-{VERSION}.data/data/{path}": each for path, each in installed.items()}
    files |= python_files()
    files[f"{METADATA}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: lockstep\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = ""
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        record += f"{name},sha256={digest.decode()},{len(content)}\n"
    files[f"{METADATA}/RECORD"] = f"{record}{METADATA}/RECORD,,\n".encode()
    return write_zip(folder / f"lockstep-{VERSION}-{tag}.whl", files, zipfile.ZIP_DEFLATED)


def make_conda(installed: Files, build: Build, folder: Path) -> Path:
    """For one platform but any Python: "noarch" only makes conda find its site-packages."""
    files = installed | {f"site-packages/{path}": each for path, each in python_files().items()}
    index = {
        "name": "lockstep",
        "version": VERSION,
        "build": f"{build.machine}_0",
        "build_number": 0,
        "subdir": "linux-" + build.machine.removeprefix("x86_"),
        "noarch": "python",
        "license": "Apache-2.0",
        "depends": [f"__glibc >={build.oldest_glibc}", "python >=3.10"],
    }
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(content).hexdigest(),
            "size_in_bytes": len(content),
        }
        for path, content in files.items()
    ]
    documents = {
        "index": index,
        "paths": {"paths_version": 1, "paths": paths},
        "link": {"noarch": {"type": "python"}, "package_metadata_version": 1},
        "about": {"summary": SUMMARY},
    }
    info = {f"info/{name}.json": json.dumps(each).encode() for name, each in documents.items()}
    name = f"lockstep-{VERSION}-{build.machine}_0"
    parts = {
        "metadata.json": b'{"conda_pkg_format_version": 2}',
        f"pkg-{name}.tar.zst": compressed(tar_of(files), "-9"),
        f"info-{name}.tar.zst": compressed(tar_of(info)),
    }
    return write_zip(folder / f"{name}.conda", parts, zipfile.ZIP_STORED)


MAKERS = {"archive": make_archive, "conda": make_conda, "wheel": make_wheel}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "packages")
    parser.add_argument("--only", choices=list(MAKERS))
    native = Build()
    parser.add_argument(
        "--machine", choices=[native.machine, cross.MACHINE], default=native.machine
    )
    arguments = parser.parse_args()
    try:
        build = native if arguments.machine == native.machine else cross.build()
        arguments.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as prefix:
            install(Path(prefix), build)
            files = sorted(path for path in Path(prefix).rglob("*") if path.is_file())
            installed = {str(path.relative_to(prefix)): path.read_bytes() for path in files}
        for kind in [arguments.only] if arguments.only else MAKERS:
            print(MAKERS[kind](installed, build, arguments.folder.resolve()), flush=True)
    except (InstallError, OSError, subprocess.CalledProcessError) as error:
        say(f"cannot make packages in {arguments.folder}: {error}")
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())

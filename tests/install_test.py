"""`./dev install` gives a program that needs neither the checkout nor its environment."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(sys.prefix) / "bin"
GUESTS = [
    "liblockstep_rtc.so",
    "lockstep-jit",
    "liblockstep_preload.so",
    "liblockstep_mover.so",
    "liblockstep_llvm22.so",
    "liblockstep_lines.so",
    "lockstep-supervisor",
    "lockstep-relay",
    "lockstep-tap",
]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def assert_stands_alone(prefix):
    for program in ["lib/lockstep/lockstep", "lib/lockstep/lockstep-describe"]:
        libraries = run("ldd", prefix / program).stdout
        assert "not found" not in libraries
        assert f"libstdc++.so.6 => {prefix}/" in libraries
        assert sys.prefix not in libraries
        assert str(ROOT) + "/" not in libraries


def assert_guests_need_only_libc(prefix):
    for guest in GUESTS:
        result = run(TOOLS / "readelf", "--dynamic", prefix / "lib/lockstep" / guest)
        assert result.returncode == 0, result.stderr
        assert not re.search("RPATH|RUNPATH", result.stdout)
        needed = set(re.findall(r"NEEDED.*\[([a-z+_-]+)", result.stdout))
        assert needed <= {"libc", "libdl", "libm", "libpthread", "librt", "ld-linux-x"}


def test_installation_works_when_moved(tmp_path):
    (tmp_path / "first place/lib/lockstep").mkdir(parents=True)
    (tmp_path / "first place/lib/lockstep/from-an-older-version").touch()
    result = run(ROOT / "dev", "install", "first place", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, ""), result.stderr
    prefix = (tmp_path / "first place").rename(tmp_path / "moved")
    assert os.listdir(prefix / "lib") == ["lockstep"]
    assert not (prefix / "lib/lockstep/from-an-older-version").exists()
    assert sum(file.stat().st_size for file in prefix.rglob("*")) <= 120_000_000
    assert_stands_alone(prefix)
    assert_guests_need_only_libc(prefix)

    # Naming the symbol takes the hooks, the supervisor and lockstep-describe.
    work = tmp_path / "work"
    work.mkdir()
    (tmp_path / "link").symlink_to(prefix / "bin/lockstep")
    script = f'echo "id_$$:" | "{TOOLS}/as" -o out.o'
    result = run(
        *[tmp_path / "link", "check", "--runs", "2", "--", "sh", "-c", script],
        cwd=work,
        env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)},
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert re.search(r"\.symtab NOTYPE symbol +id_\d+ \| id_\d+", result.stdout)

    # The probe's bytecode outlives the move, and the loss of its times.
    probe = prefix / "lib/lockstep/python"
    os.utime(probe / "lockstep_probe/__init__.py", (0, 0))
    imports = run(sys.executable, "-Bvc", "import lockstep_probe", cwd=probe).stderr
    assert re.search(r"code object from .*lockstep_probe/__pycache__/__init__", imports)


@pytest.mark.skipif(os.geteuid() != 0, reason="takes root to become another user")
def test_installation_works_for_a_user_who_is_not_root():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o755)
        assert run(ROOT / "dev", "install", top / "prefix").returncode == 0
        home = top / "home"
        (home / "tree/shared").mkdir(parents=True)
        for folder in (home, home / "tree"):
            os.chown(folder, 4321, 4321)
        # An overlay cannot write in a folder of a group that the namespace does not map.
        os.chown(home / "tree/shared", 4321, 4322)
        for output, isolation in [("out", "overlay"), ("shared/out", "copy")]:
            result = run(
                *[top / "prefix/bin/lockstep", "check", "--vary", "all", "--json", "-"],
                *["--", "sh", "-c", f"echo $$ > {output}"],
                cwd=home / "tree",
                env={"PATH": "/usr/bin:/bin", "HOME": str(home)},
                user=4321,
                group=4321,
                extra_groups=[4322],
            )
            check = json.loads(result.stdout)
            found = [finding["cause"] for finding in check["findings"]]
            assert (check["isolation"], found) == (isolation, ["PROCESS_ID"]), result.stderr
            assert not (home / "tree" / output).exists()


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "usage: ./dev install PREFIX"), (["file"], "cannot install in")]
)
def test_bad_prefix_is_refused(tmp_path, arguments, message):
    (tmp_path / "file").touch()
    result = run(ROOT / "dev", "install", *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert os.listdir(tmp_path) == ["file"]

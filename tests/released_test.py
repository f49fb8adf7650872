"""What each release stored opens whole. data/released has a folder for each, named by its commit.

checks.json is what that release's `show --json` gave for each check of checks.db.xz, and check.zip
is its export of the first.
"""

import hashlib
import json
import lzma
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

RELEASES = sorted((Path(__file__).parent / "data" / "released").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_intact(old, new, place="check"):
    """Every field is as it was, and those that have been added since are at their defaults."""
    if isinstance(old, dict):
        for key in old:
            assert_intact(old[key], new[key], f"{place}.{key}")
        defaults = (0, "0", "", [], {}, "NOT_EXAMINED", "NO_ADDRESS")
        # A finding's ids are computed from its other fields.
        added = new.keys() - old - {"id", "ids"}
        assert not any(new[key] not in defaults for key in added), place
    elif isinstance(old, list):
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_intact(*pair, f"{place}[{index}]")
    else:
        assert new == old, place


def show(project, *arguments):
    return json.loads(project.run("show", *arguments, "--json", "-").stdout)


def exported_blobs(project, check):
    project.run("export", check, "again.zip")
    return blobs_of(project.tree / "again.zip")


def blobs_of(path):
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if name.startswith("blobs/")]
        return {name.removeprefix("blobs/"): archive.read(name) for name in names}


def rows_of(path):
    with closing(sqlite3.connect(path)) as database:
        names = database.execute("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")
        database.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
        return {
            name: database.execute(f"SELECT * FROM {name}").fetchall()
            for (name,) in names.fetchall()
        }


@each_release
@pytest.mark.parametrize("mode", [0o600, 0o400], ids=["upgraded", "read-only"])
def test_its_database_opens_with_every_field_row_and_blob(project, release, mode):
    database = Path(project.environment["LOCKSTEP_DB"])
    database.write_bytes(lzma.decompress((release / "checks.db.xz").read_bytes()))
    database.chmod(mode)
    before = rows_of(database)
    checks = json.loads((release / "checks.json").read_text())
    assert len(checks) == len(before["checks"]) > 0
    for check in checks:
        assert_intact(check, show(project, check["id"]))
        for name, content in exported_blobs(project, check["id"]).items():
            assert hashlib.sha256(content).hexdigest() == name
    assert exported_blobs(project, "1") == blobs_of(release / "check.zip")
    after = rows_of(database)
    for name, rows in before.items():
        for old, new in zip(rows, after[name], strict=True):
            assert old.items() <= new.items(), name
    if mode == 0o600:
        new = project.check("DETERMINISTIC", "echo a > out", "--runs 2")
        assert int(new["id"]) == len(checks) + 1


@each_release
def test_its_export_opens_and_imports_with_every_field_and_blob(project, release):
    check = json.loads((release / "checks.json").read_text())[0] | {"imported": True}
    export = release / "check.zip"
    assert_intact(check, show(project, "--from", str(export)))
    project.run("import", str(export))
    assert_intact(check, show(project, "1"))
    assert exported_blobs(project, "1") == blobs_of(export) != {}
    assert "the runs diverge here" in project.run("show", "1", "--stages").stdout

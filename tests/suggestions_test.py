"""A pull request's answer carries the verified patch."""

import re
import subprocess
import sys
from pathlib import Path

from bots import start_bot, verdict
from servers import wait_until

SUITE = f'[suite.kernels]\ncommand = ["{sys.executable}", "-B", "gen.py"]\nruns = 2\n'
WRITE = "open('out', 'w').write(' '.join(names))\n"


def test_a_new_finding_gets_its_patch_and_a_suggested_change(site, forge):
    forge.commit("main", {"lockstep.toml": SUITE, "gen.py": "names = ['a']\n" + WRITE})
    site.serve(f'toolchains = ["{Path(sys.executable).parent.parent}"]')
    start_bot(site, forge)
    number = forge.open({"gen.py": "names = {'b', 'c', '```'}\n" + WRITE})
    forge.say(number, "run kernels")
    assert verdict(forge, number) == "failure"
    wait_until(lambda: forge.suggestions)
    assert forge.suggestions == [("gen.py", 1, 1, "names = ['b', 'c', '```']\n")]

    patch = re.search(r"^(`{4,})diff\n(.*?)^\1$", forge.results(number), re.DOTALL | re.MULTILINE)[
        2
    ]
    forge.git("checkout", f"change-{number}")
    subprocess.run(["git", "apply"], input=patch, text=True, cwd=forge.work, check=True)
    forge.push(number, {"gen.py": (forge.work / "gen.py").read_text()})
    assert verdict(forge, number) == "success"
    assert len(forge.suggestions) == 1

"""`lockstep bot`, from a comment to its answer."""

import random
import re
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bots import BASE, SLOW, STEADY, SUITES, UNSTEADY, start_bot, verdict
from forges.forge import TOKEN, RefusalError
from python_environments import python_with
from servers import wait_until


def settle(bot, forge, number):
    """Waits until all that was said before has been dealt with."""
    last = forge.say(number, "/lockstep help")
    wait_until(lambda: str(last.id) in [each["comment"] for each in bot.events("comment answered")])


@pytest.mark.parametrize("kind", ["github", pytest.param("gitlab", marks=pytest.mark.soak)])
def test_a_comment_gets_the_planted_line_of_a_dace_pass_and_a_push_turns_it_green(
    site, request, kind
):
    forge = request.getfixturevalue(kind)
    python = python_with(["dace==2.0.0a6"])
    planted = (Path(__file__).parent / "corpus/dace-planted-node-set/compile.py").read_text()
    planted = planted.replace('Path("out", ', "Path(")
    fixed = re.sub(r"tasklets = \{(.*)\}", r"tasklets = [\1]", planted)
    suite = f'[suite.dace-determinism]\ncommand = ["{python}", "compile.py"]\nruns = 2\n'
    forge.commit("main", {"lockstep.toml": suite, "compile.py": fixed})
    site.serve(f'toolchains = ["{python.parent.parent}"]')
    more = f'app-id = 1\napp-key-file = "{forge.become_app()}"' if kind == "github" else ""
    start_bot(site, forge, more)
    number = forge.open({"compile.py": planted})
    comment = forge.say(number, "run dace-determinism")
    assert verdict(forge, number, "dace-determinism") == "failure"
    assert comment.reactions == ["eyes"]
    assert re.search(r"\*\*New:\*\*.*`NumberTasklets`.*compile\.py:33`", forge.results(number))
    assert re.search(
        r"lockstep check --seed \d+ --runs 2 dace-determinism\n *```\s*$", forge.results(number)
    )
    if kind == "github":
        [note] = forge.check_runs[0]["annotations"]
        assert (note["path"], note["start_line"]) == ("compile.py", 33)

    wait_until(lambda: forge.suggestions)
    forge.push(number, {"compile.py": fixed + "# Fixed.\n"})
    assert verdict(forge, number, "dace-determinism") == "success"
    assert len(forge.suggestions) == 1
    # The base's check was used twice, and one looked for the patch.
    assert len(site.sql("SELECT * FROM checks")) == 4


def test_findings_are_new_known_fixed_or_accepted_by_the_base(site, forge):
    forge.commit("main", BASE)
    site.serve()
    start_bot(site, forge, listens=False)
    broken = forge.open(UNSTEADY | {"lockstep.toml": SUITES.replace('"sh", "build.sh"', '"true"')})
    stacked = forge.open({"other": ""}, base="change-1")
    forge.commit("change-1", {"lockstep.toml": SUITES})
    cured = forge.open(STEADY, base="change-1")
    for number in (broken, stacked, cured):
        forge.say(number, "Run  KERNELS\r\n")
    assert [verdict(forge, number) for number in (broken, stacked, cured)] == [
        "failure",
        "success",
        "success",
    ]
    assert ": 1 new\n" in forge.results(broken)
    assert ": 1 known\n" in forge.results(stacked)
    assert ": deterministic, 1 fixed\n" in forge.results(cured)
    forge.pulls[stacked].base = "main"
    wait_until(lambda: ": 1 new\n" in forge.results(stacked))


def test_a_finding_keeps_its_id_and_can_be_accepted(site, github):
    explained = SUITES.replace("no-explain = true", "")
    github.commit("main", BASE | {"lockstep.toml": explained})
    site.serve()
    start_bot(site, github)
    number = github.open(UNSTEADY)
    github.say(number, "run kernels")
    assert verdict(github, number) == "failure"
    [identity] = re.findall(r"\(id (\w+)\)", github.results(number))
    github.commit("main", {"lockstep.toml": f'{explained}[ci.accepted]\n"{identity}" = "later"\n'})
    github.push(number, {"build.sh": "\n\n" + UNSTEADY["build.sh"]})
    assert verdict(github, number) == "success"
    assert "**Accepted:**" in github.results(number)


def test_a_base_that_was_cancelled_unexplained_excuses_no_new_cause(site, github):
    explained = SUITES.replace("no-explain = true", "")
    github.commit("main", {"lockstep.toml": explained, "build.sh": "sleep 1; echo $$ > out"})
    site.serve()
    bot = start_bot(site, github)
    number = github.open({"build.sh": "echo $(date +%Y) > out"})
    github.say(number, "run kernels")
    wait_until(lambda: site.sql("SELECT 1 FROM checks WHERE id = 2 AND verdict IS NOT NULL"))
    github.say(number, "cancel")
    bot.await_event("build published")
    github.say(number, "rerun")
    bot.await_event("build published", 2)
    assert verdict(github, number) == "failure"


def test_only_a_writers_own_fresh_words_start_anything(site, forge):
    forge.commit("main", BASE)
    site.serve()
    bot = start_bot(site, forge)
    number = forge.open(STEADY, author="outsider")
    wait_until(lambda: forge.answers(number))
    forge.say(number, "run kernels", "outsider")
    forge.say(number, "run kernels", "other-bot")
    for text in ("> run kernels", "run kernels again later", "cscs-ci run kernels", "status"):
        forge.say(number, text)
    unheard = forge.add_comment(number, "run kernels", "maintainer")
    unheard.updated += 5
    assert forge.deliver(*forge.comment_hook(unheard, "update")) == 200
    headers, body = forge.comment_hook(unheard, "create")
    forged = {name: value if "Event" in name else value[:-1] for name, value in headers.items()}
    assert forge.deliver(forged, body) == 401
    forge.say(number, "/lockstep run @kernel")
    settle(bot, forge, number)

    raced = forge.add_comment(number, "run kernels", "maintainer")
    forge.push(number, UNSTEADY, ago=-1)
    forge.deliver(*forge.comment_hook(raced, "create"))
    wait_until(lambda: len(forge.answers(number)) == 4)
    note, unknown, _, refusal = forge.answers(number)
    assert "write access" in note
    assert "`there is no suite '@kernel'`" in unknown
    assert "- `kernels`" in unknown
    assert "pushed after that comment" in refusal
    assert (raced.reactions, forge.statuses) == (["confused"], [])


def test_an_emoji_on_gitlab_is_no_edit(site, gitlab):
    gitlab.commit("main", BASE)
    number = gitlab.open(STEADY)
    site.serve()
    start_bot(site, gitlab, listens=False)
    with gitlab.lock:
        edited, liked = (gitlab.say(number, "/lockstep help") for _ in range(2))
        edited.editor, liked.reactions = "other-bot", ["thumbsup"]
        edited.updated = liked.updated = time.time() + 5
        last = gitlab.say(number, "/lockstep help")
    wait_until(lambda: last.reactions)
    assert (edited.reactions, liked.reactions) == ([], ["thumbsup", "eyes"])


def test_a_status_on_gitlab_is_in_the_pipeline_that_decides_the_merge(site, gitlab):
    gitlab.commit("main", BASE)
    site.serve()
    bot = start_bot(site, gitlab)
    number = gitlab.open(STEADY, author="outsider")
    outdated = gitlab.start_pipeline(number, "merge")
    gitlab.push(number, SLOW)

    def build(count, meanwhile=lambda: None):
        gitlab.say(number, "run kernels")
        bot.await_event("check submitted", count)
        result = meanwhile()
        gitlab.say(number, "cancel")
        bot.await_event("build published", count)
        return result

    ended = {"lockstep/kernels": "canceled"}
    in_fork = gitlab.start_pipeline(number, project=2)
    build(1)
    assert (in_fork.statuses, list(gitlab.states().values())) == ({}, ["error"])
    gitlab.may_write_fork = True
    build(2)
    assert in_fork.statuses == ended
    replaced = gitlab.start_pipeline(number)
    merged = build(3, lambda: gitlab.start_pipeline(number, "merge"))
    assert (replaced.statuses, merged.statuses, outdated.statuses) == (ended, ended, {})


def test_12_commands_across_4_force_pushes(site, forge):
    forge.commit("main", BASE)
    site.serve()
    bot = start_bot(site, forge)
    number = forge.open(SLOW, author="outsider")
    heads = [forge.pulls[number].head]
    for push in range(4):
        for _ in range(3):
            comment = forge.say(number, "run kernels")
            forge.deliver(*forge.comment_hook(comment, "create"))
        bot.await_event("check submitted", 3 * (push + 1))
        heads.append(forge.push(number, SLOW if push < 3 else UNSTEADY, force=True))
    bot.await_event("build published", 12)
    assert "superseded by a push" in forge.results(number)
    assert forge.states() == {(head, "lockstep/kernels"): "error" for head in heads[:4]}
    wait_until(lambda: not site.status()["tasks"])
    assert len(site.sql("SELECT * FROM checks")) == 12
    forge.say(number, "rerun")
    assert verdict(forge, number) == "failure"


def test_5_overlapping_builds_end_out_of_order(site, github):
    github.commit("main", BASE | {"lockstep.toml": SUITES + '[ci]\ndialects = ["build"]\n'})
    site.serve("tasks = 6")
    bot = start_bot(site, github)
    number = github.open(SLOW)
    comments = []
    for count in range(1, 6):
        comments.append(github.say(number, "!build"))
        bot.await_event("check submitted", count)
    checks = [each["check"] for each in bot.events("check submitted")]
    for count, index in enumerate([2, 4, 0, 3, 1], start=1):
        site.project.run("cancel", checks[index])
        bot.await_event("build published", count)
        if count == 1:
            assert "### Running" in github.results(number)
            assert list(github.states().values()) == ["pending"]
        else:
            assert f"(check {checks[4]})" in github.results(number)
    assert [state for _, _, state in github.statuses].count("error") == 1
    messages = [text for text in github.answers(number) if "CI MESSAGE" in text]
    assert messages == [
        *(f"**CI MESSAGE**: [{each.id}]: BUILD STARTED" for each in comments),
        *(f"**CI MESSAGE**: [{comments[index].id}]: BUILD FAILED" for index in (2, 4, 0, 3, 1)),
    ]


def test_killing_the_server_and_the_bot_loses_and_doubles_nothing(site, forge):
    forge.commit("main", BASE)
    server = site.serve()
    bot = start_bot(site, forge)
    number = forge.open({"build.sh": "sleep 1; echo $$ > out"})
    missed = forge.open(STEADY)
    forge.say(number, "run kernels")
    bot.await_event("check submitted")
    server.stop(signal.SIGKILL)
    bot.stop(signal.SIGKILL)
    forge.say(missed, "run kernels")
    bot = start_bot(site, forge)
    bot.await_event("build waits")
    site.serve()
    assert (verdict(forge, number), verdict(forge, missed)) == ("failure", "success")
    assert [len(forge.answers(each)) for each in (number, missed)] == [1, 1]
    assert site.sql("SELECT count(*) FROM checks WHERE pull_request > 0") == [(2,)]


def test_a_checkout_is_bounded_and_a_killed_bots_is_removed(site, github):
    github.commit("main", BASE)
    site.serve()
    # Its checkout never ends, and has a large file that takes no room.
    git = site.top / "tools/git"
    git.parent.mkdir()
    git.write_text(
        '#!/bin/sh\n[ "$3" = checkout ] && truncate -s 33G "$2/large" && exec sleep 100\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    git.chmod(0o755)
    site.environment["PATH"] = f"{git.parent}:{site.environment['PATH']}"
    (site.scratch / "lockstep-commit-killed/tree").mkdir(parents=True)
    start_bot(site, github)
    number = github.open(STEADY)
    github.say(number, "run kernels")
    assert verdict(github, number) == "error"
    assert "at most 32 GiB" in github.results(number)
    assert not list(site.scratch.glob("lockstep-commit-*"))


def test_a_stuck_check_times_out_and_says_why(site, github):
    github.commit("main", BASE)
    site.serve("tasks = 0")
    start_bot(site, github, 'timeout = "3s"')
    number = github.open(STEADY)
    github.say(number, "run kernels")
    assert verdict(github, number) == "error"
    assert "timed out after 3s" in github.results(number)
    assert "worker" in github.results(number)
    wait_until(lambda: not site.status()["tasks"])


def test_tls_both_ways_and_only_with_a_forge_that_is_trusted(site, gitlab):
    gitlab.commit("main", BASE)
    number = gitlab.open({"build.sh": "echo 'const char* a = __TIME__;' > a.c; gcc -c a.c"})
    gitlab.commit("main", {"lockstep.toml": SUITES.replace("no-explain = true", "")})
    certificate, key = gitlab.use_tls()
    site.serve()
    bot = start_bot(site, gitlab, f'certificate = "{certificate}"\nkey = "{key}"')
    gitlab.say(number, "run kernels")
    bot.await_event("will try again")
    assert "verification" in bot.events("will try again")[0]["reason"]
    bot.stop()
    site.environment["SSL_CERT_FILE"] = str(certificate)
    start_bot(site, gitlab)
    assert verdict(gitlab, number) == "failure"
    # From this size on, an HTTP client may wait for leave to send the body.
    assert len(gitlab.results(number)) > 1024
    assert "set SOURCE_DATE_EPOCH" in gitlab.results(number)


def test_status_and_cancel(site, forge):
    forge.commit("main", BASE)
    site.serve()
    bot = start_bot(site, forge)
    number = forge.open(SLOW)
    forge.say(number, "/lockstep run kernels target=sm_90")
    bot.await_event("check submitted")
    forge.say(number, "status")
    forge.say(number, "/lockstep cancel")
    assert verdict(forge, number, "kernels (sm_90)") == "error"
    assert "- Running: `kernels (sm_90)`" in forge.answers(number)[1]
    wait_until(lambda: not site.status()["tasks"])


def test_a_cancel_that_comes_with_its_command_is_obeyed(site, github):
    github.commit("main", BASE)
    site.serve()
    start_bot(site, github, listens=False)
    number = github.open(SLOW)
    with github.lock:
        github.say(number, "run kernels")
        github.say(number, "cancel")
    assert verdict(github, number) == "error"


def test_limits_and_errors_are_waited_out(site, forge, seed):
    forge.commit("main", BASE)
    site.serve()
    number = forge.open(UNSTEADY)
    chance, limited_until, early = random.Random(seed), [], []
    failures = [502, 500, 503]

    def limit_once(call):
        if limited_until and time.time() < limited_until[0]:
            early.append(call)
        if not limited_until and call.method == "POST":
            limited_until.append(time.time() + 1)
            raise RefusalError(403 if forge.name == "github" else 429, retry_after="1")

    def lose_answer(call):
        if call.method != "GET" and failures and chance.random() < 0.7:
            raise RefusalError(failures.pop())

    forge.before, forge.after, forge.git_failures = limit_once, lose_answer, [503]
    bot = start_bot(site, forge)
    forge.say(number, "/lockstep help")
    forge.say(number, "run kernels")
    bot.await_event("build published")
    assert verdict(forge, number) == "failure"
    assert (len(forge.answers(number)), len(limited_until), early) == (2, 1, [])


def test_submodules_come_and_tokens_and_markup_do_not(site, forge):
    module = forge.create_repository("owner/module")
    (module / "part.sh").write_text("echo from-the-module >&2")
    forge.git("add", ".", folder=module)
    forge.git("commit", "-qm", "x", folder=module)
    pinned = forge.git("rev-parse", "HEAD", folder=module)
    forge.git("update-index", "--add", "--cacheinfo", f"160000,{pinned},module")
    modules = '[submodule "m"]\npath = module\nurl = ../module\n'
    forge.commit("main", BASE | {".gitmodules": modules})
    site.environment["LC_TELLTALE"] = TOKEN
    site.serve()
    start_bot(site, forge)
    script = f"""
        grep -rsl {TOKEN[:4]}[{TOKEN[4]}]{TOKEN[5:]} . /proc/*/environ {site.top} && exit
        printf '```\\n/close\\n@all <img>\\n::error::x ##[y]\\n' >&2
        echo '<!-- lockstep section 1 1 1 -->' >&2
        sh module/part.sh; exit 1"""
    number = forge.open({"build.sh": script})
    forge.say(number, "run kernels")
    assert verdict(forge, number) in {"failure", "error"}
    text = forge.results(number)
    assert "from-the-module" in text
    assert "@all" in text
    outside = re.sub(r"(?ms)^(`{3,})\w*$.*?^\1$|(`+)[^\n]*?(?<!`)\2(?!`)", "", text)
    assert not re.search("@all|<img>|/close", outside)
    assert not re.search(r"(?m)^\s*::|##\[|^/", text)
    assert text.count("\n<!-- lockstep section") == 1

    forge.push(number, {".gitmodules": modules.replace("../module", "file:///module")})
    assert verdict(forge, number) in {"failure", "error"}
    assert "neither on the forge" in forge.results(number)


def test_a_burst_of_1000_deliveries_is_stored(site, github):
    github.commit("main", BASE)
    number = github.open(STEADY)

    def refuse(_):
        raise RefusalError(503)

    github.before = refuse
    site.serve()
    bot = start_bot(site, github)
    with ThreadPoolExecutor(100) as senders:
        comments = [github.add_comment(number, "run kernels", "maintainer") for _ in range(1000)]
        hooks = [github.comment_hook(comment, "create") for comment in comments]
        assert set(senders.map(lambda hook: github.deliver(*hook), hooks)) == {200}
    bot.stop(signal.SIGKILL)
    site.database = site.top / "bot.db"
    assert site.sql("SELECT count(body) FROM comments") == [(1000,)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('forge = "gitea"', 'forge must be "github" or "gitlab"'),
        ('forge = "github"\nrepositorys = []', "bot.toml:2: "),
        ('forge = "github"\nrepositories = ["a/b"]', "give token-file"),
        (
            'forge = "github"\nrepositories = ["a/b"]\ntoken-file = "bot.toml"\nlisten = "h:0"',
            "webhook-secret-file",
        ),
    ],
)
def test_a_wrong_config_is_named(project, text, message):
    project.write("bot.toml", text)
    assert message in project.run("bot", "--config", "bot.toml", status=2).stderr


def test_an_apps_expired_token_is_renewed(site, github):
    github.commit("main", BASE)
    site.serve()
    start_bot(site, github, f'app-id = 1\napp-key-file = "{github.become_app()}"')
    number = github.open(STEADY)
    github.say(number, "/lockstep help")
    wait_until(lambda: github.answers(number))
    github.tokens.clear()
    github.say(number, "run kernels")
    assert verdict(github, number) == "success"

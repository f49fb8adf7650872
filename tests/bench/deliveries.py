"""A burst of webhooks at a bot that this starts."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bots import BASE, STEADY, start_bot
from forges.github import GitHub
from rows import Row, cost_of
from serving import site_in

COUNT = 1000
FORGES_LIMIT = 10


def burst(folder: Path, _rounds: int) -> list[Row]:
    with contextlib.closing(GitHub(folder / "forge")) as forge, site_in(folder) as (_, site):
        forge.commit("main", BASE)
        number = forge.open(STEADY)
        site.serve()
        bot = start_bot(site, forge)
        comments = [forge.add_comment(number, "/lockstep help", "maintainer") for _ in range(COUNT)]
        hooks = [forge.comment_hook(comment, "create") for comment in comments]
        with ThreadPoolExecutor(COUNT) as senders:
            answers: list[int] = []
            whole = cost_of(
                lambda: answers.extend(senders.map(lambda hook: forge.deliver(*hook), hooks))
            ).wall
        bot.stop()
        site.database = site.top / "bot.db"
        [(stored,)] = site.sql("SELECT count(*) FROM comments")
    met = answers == [200] * COUNT and stored == COUNT and whole < FORGES_LIMIT
    return [
        Row(
            "All of 1,000 webhooks at once acknowledged",
            "",
            f"{whole:.2f} s",
            f"{COUNT - stored} lost",
            "under 10 s",
            met,
        )
    ]

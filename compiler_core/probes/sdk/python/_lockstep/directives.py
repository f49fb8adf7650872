"""What the engine asks of this run. compiler_core/trace/directives.h describes the messages.

Runs that differ only in their directives must lay out the seeded heap alike. So the file is parsed
under `observing`, a message at a time, and only strings and numbers are kept of it. A list, tuple
or dictionary would come from one of Python's free lists, which hold blocks of the seeded heap.
"""

import os

from . import Fields, decode, read_lines
from .guard import observing


class Directives:
    """Probes may use `full_trace`, `validate`, `target`, `order_of` and `seed_of`."""

    def __init__(self) -> None:
        # Whether every stage is to be traced, whatever that costs.
        self.full_trace = False
        # Whether the IR is to be validated after each stage.
        self.validate = False
        # The target for a compiler that is given none, such as "sm_90", or "".
        self.target = ""

        self.capture = False
        # Whether inner stages are recorded at the moment. A scout changes this as it goes.
        self.traces_fully = False
        # The unit, a tab and the label, for each result after which the run may end.
        self.awaited: list[str] = []
        # For a scout: how many trials may run at once, or zero if the run is none; the time limit
        # of a trial; and the dimensions whose sites it flips.
        self.scout_width = self.scout_seconds = 0
        self.scout_dimensions = ""
        # "FILE:LINE", a tab and a dimension, for each flipped site.
        self.flipped: set[str] = set()
        self.shuffle = "0"
        # Whether to report what the flipped sites read.
        self.inspect = False
        self.reproduced_stage = self.reproduced_unit = ""
        self.saved_call = -1
        self.only_tests: list[str] = []
        self.shard = self.shards = 1
        self.deadline = 0
        self._orders = dict.fromkeys(("heap", "hash-seed", "history", "block-order"), "")
        self._seeds = dict(self._orders)
        with observing("read its directives", essential=True):
            for line in read_lines("directives"):
                self._apply(*decode(line))
        self.traces_fully = (self.validate or self.full_trace) and not self.scout_width

    def _apply(self, kind: str, fields: Fields) -> None:
        if kind in ("full_trace", "validate", "capture", "inspect"):
            setattr(self, kind, True)
        elif kind == "target":
            self.target = fields["name"]
        elif kind == "sites":
            self.shuffle = fields["shuffle"]
            self.flipped.clear()
        elif kind == "flip":
            self.flipped.add(f"{fields['place']}\t{fields['dimension']}")
        elif kind == "await":
            self.awaited.append(f"{fields['unit']}\t{fields['label']}")
        elif kind == "scout":
            self.scout_width, self.scout_seconds = int(fields["width"]), int(fields["seconds"])
            self.scout_dimensions = fields["dimensions"]
        elif kind == "reproduce":
            self.reproduced_stage, self.reproduced_unit = fields["stage"], fields["unit"]
            self.saved_call = int(fields["saved_call"])
        elif kind == "only_tests":
            self.only_tests.clear()
        elif kind == "test":
            self.only_tests.append(fields["id"])
        elif kind == "shard":
            self.shard, self.shards = int(fields["index"]), int(fields["count"])
        elif kind == "deadline":
            self.deadline = int(fields["millisecond"])
        elif kind == "order":
            dimension, seed = fields["dimension"], fields["value"]
            is_fixed = dimension == "hash-seed" and seed != os.environ.get("PYTHONHASHSEED")
            self._orders[dimension] = "fixed" if is_fixed else fields["order"]
            self._seeds[dimension] = seed

    def order_of(self, dimension: str) -> str:
        """One of "plain", "sorted", "reversed" and "shuffled", if the run sets the dimension.

        The dimensions are "heap", "hash-seed", "history" and "block-order". The result is "fixed"
        for a hash seed that the command has set itself, and "" for a dimension that is left alone.
        """
        return self._orders.get(dimension, "")

    def seed_of(self, dimension: str) -> str:
        """The seed for a dimension whose order is "shuffled"."""
        return self._seeds.get(dimension, "")


directives = Directives()

"""What this run's conditions ask of the orders that only Python code can set."""

import os

import lockstep_probe as probe

SORTED, REVERSED, SHUFFLED = "sorted", "reversed", "shuffled"


def _read() -> dict[str, tuple[str, str]]:
    rows = [line.split() for line in probe.instruction("orders")]
    orders = {dimension: (order, value) for dimension, order, value in rows}
    # A command that sets a seed of its own has taken the dimension out of our hands.
    if "hash-seed" in orders and orders["hash-seed"][1] != os.environ.get("PYTHONHASHSEED"):
        orders["hash-seed"] = ("fixed", "")
    return orders


_orders = _read()


def order_of(dimension: str) -> str:
    return _orders.get(dimension, ("", ""))[0]


def value_of(dimension: str) -> str:
    return _orders.get(dimension, ("", ""))[1]

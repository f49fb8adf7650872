"""A toy compiler with a bug. Its IR is a list of (target, operator, left, right)."""


def parse(source):
    statements = [line.split() for line in source.splitlines()]
    return [(target, op, left, right) for target, _, left, op, right in statements]


def allocate_registers(ir):
    names = {name for target, _, left, right in ir for name in (target, left, right)}
    register = {name: f"r{number}" for number, name in enumerate(names)}
    return [(register[target], op, register[a], register[b]) for target, op, a, b in ir]


def emit(ir):
    opcodes = {"+": "add", "*": "mul"}
    return "".join(f"{opcodes[op]} {target}, {a}, {b}\n" for target, op, a, b in ir)


def compile_program(source):
    return emit(allocate_registers(parse(source)))

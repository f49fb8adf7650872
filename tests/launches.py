"""What the tests of `lockstep compile` share."""

KERNEL = "__global__ void fill(int* x) { *x = 1; }\n"


def launch(project, line, *options, status=0):
    return project.run("compile", "--verbose", *options, "--", *line.split(), status=status).stderr


def is_hit(project, line, *options):
    """Compiles, and holds the object against a bare compile's."""
    report = launch(project, line, *options)
    assert "lockstep: DETERMINISTIC" in report
    assert "warning" not in report
    made = (project.tree / "a.o").read_bytes()
    project.shell(line)
    assert made == (project.tree / "a.o").read_bytes()
    return "from the cache" in report

"""What verifying a fix and bisecting must not take for an answer."""

HOST = "uname -n > out"


def test_a_difference_between_hosts_is_looked_for_between_hosts(project, site):
    site.serve("tasks = 0")
    site.work("first", host="one")
    site.work("second", host="two")
    project.write("build.sh", HOST)
    check = project.check("NONDETERMINISTIC", ["sh", "build.sh"], "--runs 2 --hosts 2")
    number = str(check["id"])
    assert project.run("replay", number, "--verify-fix", status=1).stdout.startswith("NOT_FIXED")
    project.run("check", "--bisect", number, status=1)
    refusal = project.run("replay", number, "--verify-fix", "--here", status=2).stderr
    assert "hosts differ" in refusal
    project.write("build.sh", "echo a > out")
    assert project.run("replay", number, "--verify-fix").stdout.startswith("FIXED")


def test_a_wrong_command_line_stops_a_bisection(project):
    project.check("NONDETERMINISTIC", "echo $$ > out", "--runs 2 --no-explain")
    for words in (["--detach"], ["--save", "kept"], ["kernels", "--", "true"], ["--"]):
        project.run("check", "--bisect", "1", *words, status=128)
    project.run("check", "--bisect", "1", "absent-suite", status=125)

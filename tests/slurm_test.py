"""Workers and srun's tasks on a real Slurm: one node, in a network of its own."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from project import only_finding, require
from ranks_test import write_toy_compiler
from servers import SLOW, STEADY, sleeping, wait_until

PORT = "127.0.0.1:7443"


class Cluster:
    def __init__(self, folder: Path) -> None:
        script = Path(__file__).with_name("slurm_node.sh")
        self.holder = subprocess.Popen(
            [
                "unshare",
                "--net",
                "--uts",
                "--pid",
                "--fork",
                "--kill-child",
                "--mount-proc",
                "bash",
                script,
                folder,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert self.holder.stdout.readline() == "ready\n"
        self.prefix = ["nsenter", f"--target={self.holder.pid}", "--net", "--uts"]
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def run(self, *command: str) -> str:
        return subprocess.check_output(
            [*self.prefix, *command], env=os.environ | self.environment, text=True
        )

    def jobs(self) -> dict[str, str]:
        return dict(
            line.split()
            for line in self.run("squeue", "-h", "-p", "low", "-o", "%i %T").splitlines()
        )

    def close(self) -> None:
        self.holder.stdin.close()
        self.holder.wait()


@pytest.fixture
def cluster(site):
    require("slurmctld", "slurmd", "munged", "ip")
    if os.geteuid() != 0:
        pytest.skip("starting Slurm takes root")
    (site.top / "slurm").mkdir()
    made = Cluster(site.top / "slurm")
    site.prefix = made.prefix
    site.environment |= made.environment | {"SERVERS_SECRET": "hunter2"}
    yield made
    site.close()
    made.close()


def serve(site, more='partition = "low"', idle="2s", memory="1G"):
    slurm = f'[slurm]\naddress = "{PORT}"\npoll = "300ms"\nidle = "{idle}"\n{more}'
    return site.serve(f'lease = "3s"\n[limits]\nmemory = "{memory}"\n{slurm}', ports=[PORT])


def test_jobs_come_with_the_work_and_go_when_idle(project, site, cluster):
    seen = site.top / "seen"
    prefix = f"""prefix = ["sh", "-c", 'env >> {seen}; exec "$@"', "sh"]"""
    site.environment |= {"SCRATCH": "/scratch/me", "STORE": "/store/lab"}
    settings = 'partition = "low"\naccount = "lab"\ntime = "5"\nvariables = ["STORE"]'
    serve(site, f"{settings}\n{prefix}")
    check = site.submit("--workers", "2", "--runs", "4", *sleeping(2)[2:])
    site.await_running(2)
    described = cluster.run("scontrol", "show", "job")
    assert described.count("Account=lab") == described.count("TimeLimit=00:05:00") == 2
    assert sorted(site.wait(check)["workers"]) == ["localhost/job-1", "localhost/job-2"]
    assert "hunter2" not in seen.read_text()
    assert {"SCRATCH=/scratch/me", "STORE=/store/lab"} <= set(seen.read_text().split())
    wait_until(lambda: not cluster.jobs())
    wait_until(lambda: not site.sql("SELECT name FROM tokens"))


def test_a_job_asks_for_less_if_no_node_has_its_memory(project, site, cluster):
    server = serve(site, memory="16G")
    assert site.wait(site.submit(*sleeping(0)))["verdict"] == "DETERMINISTIC"
    (event, *_) = server.events("slurm job has less than its tasks may need")
    assert "--mem=17408M" in event["reason"]


def put_in_front(site, program, script):
    """The server calls `script` for one of Slurm's programs, which is `$real` there."""
    path = site.top / "tools" / program
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/bash\nreal={shutil.which(program)}\n{script}\n")
    path.chmod(0o755)
    site.environment["PATH"] = f"{path.parent}:{os.environ['PATH']}"


def test_a_job_in_a_hidden_partition_is_followed_and_has_room_for_its_tasks(project, site, cluster):
    # Slurm hides nothing from root.
    project.top.chmod(0o755)
    put_in_front(
        site, "squeue", 'exec setpriv --reuid=65534 --regid=65534 --clear-groups $real "$@"'
    )
    server = serve(site, 'partition = "hidden"\ntasks = 2')
    check = site.submit(*sleeping(1))
    wait_until(lambda: server.events("slurm trouble") or server.events("task leased"))
    described = cluster.run("scontrol", "--all", "show", "job", "1").split()
    wait_until(lambda: server.events("slurm trouble") or not site.status()["tasks"])
    assert server.events("slurm trouble") == []
    assert site.wait(check)["workers"] == ["localhost/job-1"]
    assert {"NumCPUs=2", "MinMemoryNode=3G"} <= set(described)


def test_a_job_on_another_cluster_is_followed_and_cancelled(project, site, cluster):
    """Several clusters take an accounting database, so here `far` is the only one that has jobs."""
    strip = """
        words=()
        for word; do [[ $word == --clusters=* ]] && named=${word#*=} || words+=("$word"); done
    """
    far = "[[ $named == *far ]] || exit 0\n"
    put_in_front(site, "sbatch", strip + far + 'id=$($real "${words[@]}") && echo "$id;far"')
    put_in_front(site, "squeue", strip + far + 'echo CLUSTER: far; $real "${words[@]}"')
    put_in_front(site, "scancel", strip + '[[ $named == far ]] && $real "${words[@]}"')
    server = serve(site, 'options = ["--clusters=near,far", "--hold", "--mem-per-cpu=1"]')
    check = site.submit(*STEADY)
    wait_until(lambda: server.events("slurm trouble") or "Held" in project.run("status").stdout)
    assert server.events("slurm trouble") == []
    project.run("cancel", check)
    wait_until(lambda: not cluster.jobs())


def test_a_variable_for_the_jobs_has_to_exist(project):
    project.write("s.toml", 'listen = ["unix:s"]\n[slurm]\naddress = "a:1"\nvariables = ["STORE"]')
    assert "'STORE' is among" in project.run("serve", "--config", "s.toml", status=2).stderr


def test_tasks_in_jobs_do_not_see_the_servers_files(project, site, cluster):
    site.top.chmod(0o755)
    slurm = f'[slurm]\naddress = "{PORT}"\npoll = "300ms"'
    site.serve(f'toolchains = ["{site.top}"]\n{slurm}', ports=[PORT])
    script = f"(cd {site.top} && test -e 0.log -a ! -e server.db -a ! -e server.toml) && echo > out"
    project.check("DETERMINISTIC", script, "--runs 2")

    # No job is started on a node that has a part already, and there is no other.
    site.submit("--hosts", "2", *STEADY)
    wait_until(lambda: "node configuration is not available" in project.run("status").stdout)


def test_a_node_without_a_sandbox_is_told_of(project, site, cluster):
    script = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
    serve(site, f"prefix = {json.dumps(['unshare', '-Ur', 'sh', '-c', script, 'sh'])}")
    site.submit(*STEADY)
    wait_until(lambda: "the worker has no sandbox" in project.run("status").stdout)


def test_a_cancelled_check_takes_its_jobs_along(project, site, cluster):
    serve(site, idle="1h")
    check = site.submit("--workers", "3", "--runs", "6", *SLOW[2:])
    site.await_running(2)
    wait_until(lambda: sorted(cluster.jobs().values()) == ["PENDING", "RUNNING", "RUNNING"])
    wait_until(lambda: "is PENDING" in project.run("status").stdout)
    project.run("cancel", check)
    wait_until(lambda: not cluster.jobs())


def test_a_refused_sbatch_is_told_and_tried_again(project, site, cluster):
    cluster.run("scontrol", "update", "partition=low", "state=drain")
    serve(site)
    check = site.submit(*STEADY)
    wait_until(lambda: "Batch job submission failed" in project.run("status").stdout)
    project.write("a.c", "int a;")
    assert "compiling here" in project.run("compile", "--", "gcc", "-c", "a.c").stderr
    cluster.run("scontrol", "update", "partition=low", "state=up")
    assert site.wait(check)["verdict"] == "DETERMINISTIC"


@pytest.mark.parametrize(
    "mishap",
    [
        "requeue",
        "server",
        pytest.param("preemption", marks=pytest.mark.soak),
        pytest.param("time limit", marks=pytest.mark.soak),
    ],
)
def test_a_check_survives(project, site, cluster, mishap):
    # With no second job to step in, the first has to come back.
    server = serve(site, "jobs = 1")
    check = site.submit(*sleeping({"time limit": 70, "preemption": 8}.get(mishap, 2)))
    site.await_running()
    if mishap == "requeue":
        cluster.run("scontrol", "requeue", "1")
        server.await_event("task requeued")
        # Slurm would hold it back for two minutes. A node refuses it in the second that it left.
        wait_until(lambda: cluster.jobs() == {"1": "PENDING"})
        cluster.run("scontrol", "update", "job=1", "starttime=now+2")
    elif mishap == "preemption":
        cluster.run(
            "sbatch", "--wait", "-p", "high", "-c", "2", "-o", "/dev/null", "--wrap", "true"
        )
        server.await_event("task requeued")
        cluster.run("scontrol", "update", "job=1", "starttime=now+2")
    elif mishap == "time limit":
        cluster.run("scontrol", "update", "job=1", "endtime=now+1")
        server.await_event("task requeued")
    else:
        server.stop(signal.SIGKILL)
        serve(site)
    result = site.wait(check)
    job = 2 if mishap == "time limit" else 1
    assert (result["workers"], len(result["runs"])) == ([f"localhost/job-{job}"], 2), (
        server.log.read_text()
    )


@pytest.fixture
def on_cluster(project, cluster):
    project.prefix = cluster.prefix
    project.environment |= cluster.environment
    project.environment.pop("LOCKSTEP_SERVER", None)
    return project


def test_the_tasks_of_srun_run_inside_the_check(on_cluster):
    project = on_cluster
    project.write("sub/keep", "")
    project.write(
        "task.sh",
        """
        printf 'cmd=init pmi_version=2 pmi_subversion=0\\n' >&$PMI_FD
        read -r answer <&$PMI_FD
        echo "$SLURM_PROCID of $SLURM_NTASKS: $answer" | grep response_to_init > out$SLURM_PROCID
        """,
    )
    command = "srun -O -n2 --mpi pmi2 -lD sub --export=NONE -- bash ../task.sh"
    check = project.check("DETERMINISTIC", command, "--runs 2")
    assert [each["path"] for each in check["runs"][0]["outputs"]] == ["sub/out0", "sub/out1"]
    assert [each.name for each in (project.tree / "sub").iterdir()] == ["keep"]
    project.check("COMPILE_FAILED", f"srun -n 1 touch {project.tree}/real /missing/x", "--runs 2")
    assert not (project.tree / "real").exists()


def test_a_task_is_found_and_ended_as_slurm_would(on_cluster):
    on_cluster.write("task", "#!/bin/sh\necho a > out\nsleep 1000 &\n")
    (on_cluster.tree / "task").chmod(0o755)
    on_cluster.check("DETERMINISTIC", "srun --open-mode=append -n 1 task", "--runs 2 --timeout 60s")


def test_a_run_without_hooks_cannot_reach_slurm(on_cluster):
    command = f'[ -z "$LOCKSTEP_RUN" ] && srun -n 1 touch {on_cluster.tree}/real'
    on_cluster.check("COMPILE_FAILED", command, "--runs 2")
    assert not (on_cluster.tree / "real").exists()


def test_a_stopped_run_gives_its_nodes_back(on_cluster):
    on_cluster.check("ERROR", ["srun", "-n", "2", "sleep", "600"], "--runs 2 --timeout 3s")
    on_cluster.check("DETERMINISTIC", "srun -n 2 true && echo a > out", "--runs 2 --timeout 60s")


def test_the_ranks_of_srun_are_compared(on_cluster):
    write_toy_compiler(on_cluster)
    on_cluster.write("main.py", "from rankcc import *\ncompile_program(['f', 'a', 'b'])")
    on_cluster.environment["REVERSED"] = "1"
    command = ["srun", "--ntasks", "2", sys.executable, "-B", "main.py"]
    finding = only_finding(on_cluster.check("NONDETERMINISTIC", command, "--ranks --runs 2"))
    assert (finding["kind"], finding["stage"]) == ("RANKS_DIFFER", "schedule")


@pytest.mark.parametrize(
    ("launch", "reason"),
    [
        ("sbatch --wait --wrap 'touch real'", "sbatch would start its job outside the check"),
        ("srun -o real true", "with --output, srun would use files"),
        ("srun --task-pro=/bin/true touch real", "with --task-prolog, srun would"),
        ("srun --container=/bundle touch real", "with --container, srun would"),
        ("srun --open-mode append touch real", "so write it as --NAME=VALUE"),
        ("srun -p missing touch real", "srun started no task on this machine"),
    ],
)
def test_a_launch_that_cannot_stay_inside_the_check_is_stopped(on_cluster, launch, reason):
    assert reason in on_cluster.check("ERROR", f"echo a > out; {launch} || true")["summary"]
    assert not (on_cluster.tree / "real").exists()

"""Lockstep on aarch64: the cross-built wheel in a virtual machine, and the preloaded library alone.

Debian's kernel has 52 address bits on a processor that has them, and 48 otherwise. It has none with
39 bits or pages of 64 KiB, so those are tried under qemu's emulation of a single process.
"""

import json
import lzma
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import debian
from project import causes, only_finding, require

pytestmark = pytest.mark.soak
ROOT = Path(__file__).resolve().parent.parent
PROGRAM = r"""
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    #include <sys/random.h>
    #include <time.h>
    #include <unistd.h>
    int main(int count, char** words) {
      if (getpagesize() != 65536 || dlsym(RTLD_DEFAULT, "puts") != (void*)puts) return 1;
      void* high = mmap((void*)(1L << 44), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (((unsigned long)high >> 39 == 0) != (atoi(words[2]) == 39)) return 2;
      long value = 0;
      if (*words[1] == 'h') value = (char*)malloc(40) < (char*)malloc(40);
      if (*words[1] == 't') value = time(NULL) / 86400;
      if (*words[1] == 'r') getrandom(&value, sizeof value, 0);
      fprintf(fopen("out", "w"), "%ld\n", value);
    }
"""


@pytest.mark.parametrize("bits", [39, 48])
def test_conditions_are_varied_and_held(project, bits):
    require("aarch64-linux-gnu-g++", "qemu-aarch64-static")
    project.write("program.c", PROGRAM)
    (project.tree / "xxhash.h").symlink_to(Path(sys.prefix) / "include/xxhash.h")
    sources = f"{ROOT}/compiler_core/run/preload/*.cc {ROOT}/compiler_core/trace/content_digest.cc"
    project.shell(f"""
        aarch64-linux-gnu-gcc program.c -o program
        aarch64-linux-gnu-g++ -std=c++20 -O1 -shared -fPIC -I{ROOT} -I. {sources} -o preload.so \\
          -fno-exceptions -fno-rtti -fvisibility=hidden -fno-threadsafe-statics -D__NO_INLINE__ \\
          -fno-builtin-malloc -fno-builtin-calloc -static-libstdc++ -static-libgcc \\
          -Wl,--exclude-libs,ALL,-Bsymbolic-functions,-z,now,-z,defs
    """)
    # A static qemu loads no library, so all control comes from the one inside it.
    qemu = ["qemu-aarch64-static", "-p", "65536", "-L", "/usr/aarch64-linux-gnu"]
    qemu += ["-R", hex(2**bits)] if bits < 48 else []
    command = [*qemu, "-E", "LD_PRELOAD=./preload.so", "./program"]
    project.check(
        "DETERMINISTIC",
        [*command, "nothing", str(bits)],
        "--runs 4",
    )
    for word, cause in {"heap": "HEAP_ORDER", "time": "TIME", "random": "RANDOM"}.items():
        check = project.check("NONDETERMINISTIC", [*command, word, str(bits)], "--runs 2")
        assert causes(check) == [cause]


INIT = """#!/bin/busybox sh
export PATH=/opt/bin:/usr/bin HOME=/root
busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs dev /dev
busybox mount -t tmpfs tmp /tmp
busybox insmod /overlay.ko
busybox cp -r /cases /tmp
check() {
  cd /tmp/cases/$1 && name=$2 && shift 2
  result=$(lockstep check --seed 1 --json - "$@" 2>/tmp/errors | busybox tr -d '\\n')
  echo "RESULT $name $result"
  busybox cat /tmp/errors
}
cd /tmp/cases/heap && gcc -O1 heap.c -o heap && echo "RESULT bits $(./heap bits)"
check heap heap --runs 2 --vary heap --no-explain -- sh -c './heap > out'
check heap executable --runs 2 --vary heap -- sh -c './heap address of > out'
check gcc gcc --runs 2 -- gcc -c a.c
check gcc control --runs 3 -- gcc -c b.c
export LOCKSTEP_PROBE_PATH=/tmp/cases/python
check python python --runs 2 -- python3 -B main.py
busybox poweroff -f
"""
HEAP = r"""
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/mman.h>
    int main(int count, char** words) {
      void* high = (void*)(1L << 50);
      void* given = mmap(high, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      if (count > 2) return !printf("%p", main);
      if (count > 1) return !puts(given == high ? "52" : "48");
      char* last = malloc(1);
      for (int i = 1; i < 200; ++i) {
        char* next = malloc(i * i % 5000);
        putchar(next < last ? '<' : '>');
        last = next;
      }
    }
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """A kernel, and an initial file system with Debian 13, the wheel and some cases."""
    require("qemu-system-aarch64", "cpio", "apt-get", "micromamba")
    top = tmp_path_factory.mktemp("aarch64")
    root = top / "root"
    packages = ["base-files", "busybox", "dash", "gcc", "libc6-dev", "python3"]
    debian.unpack("trixie", packages, root, dependencies=True)
    debian.unpack("trixie", ["linux-image-cloud-arm64"], top / "linux", dependencies=True)
    (module,) = top.glob("linux/**/overlay.ko.xz")
    (root / "overlay.ko").write_bytes(lzma.decompress(module.read_bytes()))

    package = [ROOT / "dev", "package", "--machine", "aarch64", "--only", "wheel", top]
    wheel = Path(subprocess.check_output(package, text=True).strip())
    assert wheel.stat().st_size <= 50_000_000
    zipfile.ZipFile(wheel).extractall(top / "wheel")
    next(top.glob("wheel/*.data/data")).rename(root / "opt")
    subprocess.run(["chmod", "-R", "+x", root / "opt"], check=True)

    shutil.copytree(ROOT / "examples/probe", root / "cases/python")
    files = {"init": INIT, "cases/heap/heap.c": HEAP}
    files |= {"cases/gcc/a.c": "char* a = __TIME__;", "cases/gcc/b.c": "int b(int x) { return x; }"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "init").chmod(0o755)
    pack = "find . | cpio --quiet --create --format newc > ../initrd"
    subprocess.run(pack, shell=True, cwd=root, check=True)
    return ["-kernel", next(top.glob("linux/boot/vmlinuz-*")), "-initrd", top / "initrd"]


@pytest.mark.parametrize(("processor", "bits"), {"neoverse-n1": 48, "max,pauth=off": 52}.items())
def test_the_wheel_finds_bugs_on_a_real_kernel(machine, processor, bits):
    qemu = ["qemu-system-aarch64", "-machine", "virt", "-cpu", processor, "-smp", "2", "-m", "3G"]
    qemu += ["-nographic", "-nic", "none", "-no-reboot", "-append", "quiet panic=-1", *machine]
    log = subprocess.check_output(qemu, stdin=subprocess.DEVNULL, text=True, timeout=1800)
    print(log)
    lines = [line.split(" ", 2) for line in log.splitlines() if line.startswith("RESULT ")]
    results = {name: json.loads(text) for _, name, text in lines}
    assert results.pop("bits") == bits
    assert {name: (check["verdict"], check["isolation"]) for name, check in results.items()} == {
        "heap": ("NONDETERMINISTIC", "overlay"),
        "executable": ("NONDETERMINISTIC", "overlay"),
        "gcc": ("NONDETERMINISTIC", "overlay"),
        "control": ("DETERMINISTIC", "overlay"),
        "python": ("NONDETERMINISTIC", "overlay"),
    }

    diff = only_finding(results["heap"])["diff"]
    first, second = (line[1:] for line in diff.splitlines()[3:] if line[0] in "+-")
    assert sum(a != b for a, b in zip(first, second, strict=True)) == 199
    assert only_finding(results["executable"])["address"] == "EXECUTABLE"
    date = only_finding(results["gcc"])
    assert (date["cause"], date["stage"], date["remedy_runs"]) == ("TIME", "cc1", 4)
    assert ".rodata" in date["differences"][0]
    order = only_finding(results["python"])
    assert (order["stage"], order["site"]) == ("allocate_registers", "toycc.py:11")

"""The preloaded library, built for aarch64 and run under qemu with pages of 64 KiB."""

import sys
from pathlib import Path

import pytest

from project import causes, require

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = r"""
    #include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <sys/random.h>
    #include <time.h>
    #include <unistd.h>
    int main(int count, char** words) {
      if (getpagesize() != 65536 || dlsym(RTLD_DEFAULT, "puts") != (void*)puts) return 1;
      long value = 0;
      if (*words[1] == 'h') value = (char*)malloc(40) < (char*)malloc(40);
      if (*words[1] == 't') value = time(NULL) / 86400;
      if (*words[1] == 'r') getrandom(&value, sizeof value, 0);
      fprintf(fopen("out", "w"), "%ld\n", value);
    }
"""


@pytest.mark.soak
def test_conditions_are_varied_and_held(project):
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
    command = [*qemu, "-E", "LD_PRELOAD=./preload.so", "./program"]
    project.check(
        "DETERMINISTIC", [*command, "nothing"], "--runs 4 --allow-gap uncontrolled-program"
    )
    for word, cause in {"heap": "HEAP_ORDER", "time": "TIME", "random": "RANDOM"}.items():
        assert causes(project.check("NONDETERMINISTIC", [*command, word], "--runs 2")) == [cause]

"""Rules for guest code: what is loaded into, or run beside, someone else's compiler.

A guest may depend on libc alone, or it would bring its own libstdc++ into the compiler.
"""

_COPTS = [
    "-O2",
    "-fno-exceptions",
    "-fno-rtti",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
    "-fno-sanitize=all",
]
_LINKOPTS = [
    "-l:libstdc++.a",
    "-static-libgcc",
    "-Wl,--exclude-libs,ALL",
    "-Wl,--as-needed",
]

def guest_library(name, copts = [], **kwargs):
    native.cc_library(name = name, copts = _COPTS + copts, linkstatic = True, **kwargs)

def guest_binary(name, copts = [], linkopts = [], **kwargs):
    native.cc_binary(
        name = name,
        copts = _COPTS + copts,
        linkopts = _LINKOPTS + linkopts,
        link_extra_lib = "//bazel/sanitizers:none",
        **kwargs
    )

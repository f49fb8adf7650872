"""Exposes the conda-forge environment as @deps. Downloads nothing.

For a cross build, LOCKSTEP_LIBRARIES names a second prefix with the libraries of the other machine.
Tools, and any headers which that prefix lacks, still come from the environment.
"""

_ABSL_MODULES = [
    "absl_check",
    "absl_cleanup",
    "absl_flat_hash_map",
    "absl_flat_hash_set",
    "absl_log",
    "absl_log_globals",
    "absl_statusor",
    "absl_str_format",
    "absl_strings",
    "absl_synchronization",
    "absl_time",
]
_PROTOBUF_HEADERS = ["google", "absl", "utf8_validity.h", "utf8_range.h"]

# libarchive and LLVM are linked statically, which leaves out all that Lockstep does not call. Their
# shared libraries would take 240 MB, with libxml2 and ICU.
_ARCHIVE_FLAGS = ["-l:libarchive.a", "-l:liblzma.so.5", "-lbz2", "-lz", "-lzstd", "-lcrypto", "-liconv"]

def _output(ctx, command):
    result = ctx.execute(command)
    if result.return_code:
        fail(result.stderr)
    return [word for word in result.stdout.strip().split(" ") if word]

def _llvm_archives(ctx, prefix):
    """Those for reading IR and debug information, and for disassembling the code of any target."""
    config = prefix + "/bin/llvm-config"
    parts = _output(ctx, [config, "--components"])
    targets = [p for p in parts if p.endswith("desc") or p.endswith("disassembler")]
    return _output(ctx, [config, "--link-static", "--libs", "passes", "symbolize"] + targets)

# name: (header directories or files under include/, pkg-config modules, extra link flags)
_LIBS = {
    "absl": (["absl"], _ABSL_MODULES, []),
    "archive": (["archive.h", "archive_entry.h"], [], _ARCHIVE_FLAGS),
    "cli11": (["CLI"], [], []),
    "crypto": (["openssl"], [], ["-lcrypto"]),
    "ftxui": (["ftxui"], [], ["-lftxui-component", "-lftxui-dom", "-lftxui-screen"]),
    "grpc": (["grpc", "grpcpp"] + _PROTOBUF_HEADERS, ["grpc++", "protobuf"], []),
    "grpc_reflection": ([], [], ["-lgrpc++_reflection"]),
    "gtest_main": (["gtest", "gmock"], [], ["-lgtest_main", "-lgmock", "-lgtest"]),
    "httplib": (["httplib.h", "openssl"], [], ["-lssl", "-lcrypto"]),
    "llvm": (["llvm", "llvm-c"], [], ["-lz", "-lzstd", "-lrt", "-ldl", "-lm", "-lpthread", "-Wl,--icf=all"]),
    "llvm_headers": (["llvm", "llvm-c"], [], []),
    "lz4": (["lz4.h"], [], ["-llz4"]),
    "protobuf": (_PROTOBUF_HEADERS, ["protobuf"], []),
    "re2": (["re2", "absl"], ["re2"], []),
    "sqlite": (["sqlite3.h"], [], ["-lsqlite3"]),
    "toml": (["toml++"], [], []),
    "xxhash_headers": (["xxhash.h", "xxh3.h"], [], []),
    "zlib": (["zlib.h", "zconf.h"], [], ["-lz"]),
    "zstd": (["zstd.h", "zstd_errors.h"], [], ["-lzstd"]),
}

def _impl(ctx):
    prefix = ctx.getenv("CONDA_PREFIX")
    if not prefix:
        fail("CONDA_PREFIX is not set: run Bazel as `./dev bazel ...`")
    libraries = ctx.getenv("LOCKSTEP_LIBRARIES") or prefix
    ctx.watch(Label("//:environment.yml"))
    out = ['package(default_visibility = ["//visibility:public"])']
    for tool in ["protoc", "grpc_cpp_plugin"]:
        ctx.symlink(prefix + "/bin/" + tool, tool)
        out.append("exports_files([%r])" % tool)
    for header in {h: 0 for lib in _LIBS.values() for h in lib[0]}:
        own = ctx.path(libraries + "/include/" + header)
        ctx.symlink(own if own.exists else prefix + "/include/" + header, "include/" + header)
    for name, (headers, modules, flags) in _LIBS.items():
        if modules:
            flags = flags + _output(ctx, [prefix + "/bin/pkg-config", "--libs-only-l"] + modules)
        if name == "llvm":
            flags = _llvm_archives(ctx, prefix) + flags
        if flags:
            # tools/environment.sh says why SQLite has a prefix of its own.
            folders = [libraries + "/opt/sqlite/lib", libraries + "/lib"]
            search = [option + folder for option in ["-L", "-Wl,-rpath,"] for folder in folders]
            flags = search + ["-Wl,--as-needed"] + flags
        out.append("cc_library(name = %r, hdrs = glob(%r), includes = ['include'], linkopts = %r)" % (
            name,
            ["include/" + (h if "." in h else h + "/**") for h in headers],
            flags,
        ))
    ctx.file("BUILD.bazel", "\n".join(out) + "\n")

prefix_deps = repository_rule(_impl, configure = True)

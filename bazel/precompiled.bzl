"""Parsing the libraries' headers once, and not for each source, halves the time of a build."""

def _impl(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    libraries = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    context = libraries.compilation_context

    # GCC takes NAME.gch in place of NAME, unless it was made with other flags.
    header = ctx.actions.declare_file(ctx.label.name + ".pch.h")
    compiled = ctx.actions.declare_file(header.basename + ".gch")
    ctx.actions.write(header, '#include "%s"\n' % ctx.file.src.path)
    variables = cc_common.create_compile_variables(
        feature_configuration = features,
        cc_toolchain = toolchain,
        source_file = header.path,
        output_file = compiled.path,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ["-xc++-header"],
        quote_include_directories = depset([".", ctx.bin_dir.path]),
        system_include_directories = context.system_includes,
        use_pic = True,
    )
    action = {"feature_configuration": features, "action_name": "c++-compile"}
    sources = [header, ctx.file.src] + ctx.files.hdrs
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        inputs = depset(sources, transitive = [context.headers, toolchain.all_files]),
        outputs = [compiled],
        use_default_shell_env = True,
        mnemonic = "Precompile",
    )
    own = cc_common.create_compilation_context(headers = depset(sources + [compiled]))
    return [
        DefaultInfo(files = depset([header])),
        cc_common.merge_cc_infos(cc_infos = [CcInfo(compilation_context = own), libraries]),
    ]

precompiled_header = rule(
    _impl,
    attrs = {
        "src": attr.label(allow_single_file = True),
        "hdrs": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [CcInfo]),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)

def host_library(name, deps = [], copts = [], **kwargs):
    """A cc_library, compiled with the largest precompiled header that its `deps` call for.

    Args:
      name: The library's name.
      deps: Its libraries.
      copts: Its own flags.
      **kwargs: Passed to cc_library.
    """
    header = "libraries"
    if [dep for dep in deps if dep.startswith("//proto:")]:
        header = "services" if "//proto:service" in deps else "messages"
    native.cc_library(
        name = name,
        deps = deps + ["//bazel/precompiled:" + header],
        copts = copts + ["-include", "$(BINDIR)/bazel/precompiled/%s.pch.h" % header],
        **kwargs
    )

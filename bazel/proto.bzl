"""C++ and gRPC code generation with the environment's protoc."""

def cc_proto(name, src, imports = [], deps = [], grpc = False, **kwargs):
    """A C++ library for one .proto file.

    Args:
      name: The library's name.
      src: The .proto file.
      imports: The .proto files that it imports.
      deps: Their libraries.
      grpc: Whether to generate service stubs too.
      **kwargs: Passed to cc_library.
    """
    stems = [src.removesuffix(".proto") + s for s in [".pb"] + ([".grpc.pb"] if grpc else [])]
    command = "$(location @deps//:protoc) -I. --cpp_out=$(GENDIR) $(location %s)" % src
    if grpc:
        command += " --grpc_out=$(GENDIR) --plugin=protoc-gen-grpc=$(location @deps//:grpc_cpp_plugin)"
    native.genrule(
        name = name + "_sources",
        srcs = [src] + imports,
        outs = [stem + extension for stem in stems for extension in [".h", ".cc"]],
        tools = ["@deps//:protoc", "@deps//:grpc_cpp_plugin"],
        cmd = command,
    )
    native.cc_library(
        name = name,
        srcs = [stem + ".cc" for stem in stems],
        hdrs = [stem + ".h" for stem in stems],
        deps = deps + ["@deps//:grpc" if grpc else "@deps//:protobuf"],
        linkstatic = True,
        **kwargs
    )

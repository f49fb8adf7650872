"""The checkout's commit in a file of its own, so that a new commit links nothing again."""

def _impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.run_shell(
        inputs = [ctx.info_file],
        outputs = [output],
        command = "sed -n 's/^STABLE_COMMIT //p' \"$1\" >\"$2\"",
        arguments = [ctx.info_file.path, output.path],
    )
    return [DefaultInfo(files = depset([output]))]

commit = rule(_impl)

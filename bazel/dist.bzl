"""Copies files into the layout of an installation."""

def _impl(ctx):
    outputs = []
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            # A guest's sources keep their places below its folder.
            name = file.short_path.split("/guest/")[-1] if file.is_source else file.basename
            output = ctx.actions.declare_file("/".join([ctx.label.name, folder, name]))
            ctx.actions.run_shell(
                inputs = [file],
                outputs = [output],
                command = 'cp "$1" "$2"',
                arguments = [file.path, output.path],
            )
            outputs.append(output)
    return [DefaultInfo(files = depset(outputs))]

dist = rule(_impl, attrs = {"files": attr.label_keyed_string_dict(allow_files = True)})

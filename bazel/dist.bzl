"""Copies files into the layout of an installation."""

# A source keeps its place below the first of these folders that holds it.
_SOURCE_ROOTS = ["/guest/", "/sdk/python/", "/sdk/c/", "/probes/"]

def _place(file):
    for root in _SOURCE_ROOTS if file.is_source else []:
        if root in file.short_path:
            return file.short_path.split(root)[-1]
    return file.basename

def _impl(ctx):
    outputs = []
    for target, folder in ctx.attr.files.items():
        for file in target.files.to_list():
            name = _place(file)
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

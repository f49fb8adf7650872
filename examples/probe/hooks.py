from lockstep_probe import hook, output, stage, unit

hook("toycc", "compile_program", unit())
hook("toycc", "parse", stage())
hook("toycc", "allocate_registers", stage())
hook("toycc", "emit", output("assembly"))

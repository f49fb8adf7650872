from pathlib import Path

import toycc

Path("out.s").write_text(toycc.compile_program("t = a * x\ny = t + b"))
print("wrote out.s")

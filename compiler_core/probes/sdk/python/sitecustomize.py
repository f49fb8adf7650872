"""Starts Lockstep's part of a Python process, and then runs the user's own sitecustomize.

The engine puts this folder first on PYTHONPATH, and this file takes it off sys.path again. Any
Python may run this file, however old, so it has no functions and no new syntax.
"""

import os
import sys

_folder = os.path.dirname(os.path.abspath(__file__))
_run = os.environ.get("LOCKSTEP_RUN", "")
_supported = sys.hexversion >= 0x030A0000 and os.path.isdir(_run)
if _supported:
    import _lockstep

sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]
if _supported:
    _lockstep.start(_run)

_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as _error:
    if getattr(_error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)

"""Print the seconds that one function takes where the libraries are imported already, as in a notebook.

python -m benchmarks.python_call FUNCTION ARGUMENTS_AS_JSON
"""

import importlib
import json
import sys
import time

import dcase_asd

_LIBRARIES = ("av", "librosa.filters", "matplotlib.figure", "pandas", "scipy.stats", "sklearn.mixture", "torch._dynamo")

if __name__ == "__main__":
    for library in _LIBRARIES:
        importlib.import_module(library)
    function, arguments = getattr(dcase_asd, sys.argv[1]), json.loads(sys.argv[2])
    start = time.perf_counter()
    function(**arguments)
    print(time.perf_counter() - start)

"""What compiled code is written with: kernels, structs with named fields, and one vector lane for each wheel.

A kernel is also ordinary Python. Called from Python it runs on NumPy with exact mathematical functions,
which is how tests bound the error of the compiled ones.

`__init__.pyi` lists the names. Each is imported on first use: `Struct`, `Table` and `Lanes` need no numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

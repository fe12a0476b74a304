"""An open hardware-in-the-loop test bench for ABS and ESC controllers.

`__init__.pyi` lists the public API. Each name is imported on first use, so that `import hil` is quick.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

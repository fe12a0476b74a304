"""`hil include`."""

from importlib.resources import files


def include() -> None:
    """Print the folder of hil_controller.h, for a C compiler's -I."""
    print(files("hil") / "ecu")

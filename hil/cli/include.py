"""`hil include`."""

from importlib.resources import files


def include() -> None:
    """Print the folder of hil_controller.h, for cc -I."""
    print(files("hil") / "ecu")

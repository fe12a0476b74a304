"""How a controller joins the bench: its interface, its loading and its node on the bus."""

from hil.ecu.interface import NO_COMMAND, PER_WHEEL, Parameter, Record, coded

__all__ = ["NO_COMMAND", "PER_WHEEL", "Parameter", "Record", "coded"]

"""cantools' reader of AUTOSAR system descriptions, with what it would skip in silence or fail on."""
# mypy: allow-untyped-calls

from collections import OrderedDict
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cantools.database.can import Message, Signal
from cantools.database.can.formats import arxml
from cantools.database.can.formats.arxml.system_loader import SystemLoader
from cantools.database.can.formats.arxml.utils import parse_number_string
from cantools.database.can.internal_database import InternalDatabase
from cantools.database.conversion import BaseConversion

# As a unit that the bench does not know, it keeps the signal out of a map and leaves its message usable.
NOT_LINEAR = "raw, as its coding is not linear"

_OTHER_ENCODINGS = "1C", "SM", "BCD-P", "BCD-UP"  # cantools reads them as plain binary
_VARIANT = "SW-DATA-DEF-PROPS-VARIANTS/&SW-DATA-DEF-PROPS-CONDITIONAL"
_ON_THE_BUS, _PHYSICAL = (
    f"NETWORK-REPRESENTATION-PROPS/{_VARIANT}",
    f"&SYSTEM-SIGNAL/PHYSICAL-PROPS/{_VARIANT}",
)


class UnreadMessage(Message):
    reason = ""


def load_arxml(text: str) -> InternalDatabase:
    root = ElementTree.fromstring(text)
    if arxml.is_ecu_extract(root) or "/schema/r4" not in root.tag:
        return arxml.load_string(text, strict=False)
    return _Autosar4(root, strict=False).load()


class _Autosar4(SystemLoader):
    def _all(self, element: Element, path: str) -> list[Element]:
        """In a path, & follows a reference and * allows several."""
        return list(self._get_arxml_children(element, path.split("/")))

    def _first(self, element: Element, *paths: str) -> Element | None:
        return next((found for path in paths for found in self._all(element, path)), None)

    def _text(self, element: Element, *paths: str) -> str:
        found = self._first(element, *paths)
        return "" if found is None else (found.text or "").strip()

    def _description(self, element: Element, *paths: str) -> str | None:
        """In every language."""
        parts = (part for path in paths for part in self._all(element, f"{path}DESC/*L-2"))
        return " ".join(dict.fromkeys(" ".join("".join(each.itertext()).split()) for each in parts)) or None

    def _load_comments(self, node: Element) -> dict[str, str] | None:
        return {"FOR-ALL": text} if (text := self._description(node, "")) else None

    def _load_message(self, bus_name: str, can_frame_triggering: Element) -> Message:
        trigger, pdus = can_frame_triggering, "&FRAME/PDU-TO-FRAME-MAPPINGS/*PDU-TO-FRAME-MAPPING"
        message: Message
        try:
            starts = [
                parse_number_string(each.text or "0") for each in self._all(trigger, f"{pdus}/START-POSITION")
            ]
            if starts[1:] or any(start >= 8 for start in starts):
                raise ValueError("its frame must hold one PDU, from the first byte")
            message = super()._load_message(bus_name, trigger)
            message.comment = self._description(trigger, "&FRAME/", f"{pdus}/&PDU/")
        except Exception as error:  # cantools lets AttributeError and others through
            message = UnreadMessage(
                self._load_message_frame_id(trigger),
                self._text(trigger, "FRAME-REF").rpartition("/")[2],
                0,
                [],
                bus_name=bus_name,
                is_extended_frame=self._load_message_is_extended_frame(trigger),
                autosar_specifics=arxml.AutosarMessageSpecifics(),
            )
            message.reason = str(error).rstrip(".")
        return message

    def _load_pdu_signals(self, pdu: Element) -> list[Signal]:
        """An ECU ignores a signal whose update bit is 0."""
        signals: list[Signal] = super()._load_pdu_signals(pdu)
        for mapping in self._all(pdu, "I-SIGNAL-TO-PDU-MAPPINGS/*I-SIGNAL-TO-I-PDU-MAPPING"):
            if bit := self._text(mapping, "UPDATE-INDICATION-BIT-POSITION"):
                name = self._text(mapping, "&I-SIGNAL/SHORT-NAME", "&I-SIGNAL-GROUP/SHORT-NAME")
                if all(signal.start != int(bit, 0) for signal in signals):
                    signals.append(Signal(f"{name}_UB", int(bit, 0), 1, raw_initial=1))
        return signals

    def _get_compu_method(self, system_signal: Element) -> None:
        """`_load_signal` reads it, because the one on the bus comes first."""

    def _load_signal(self, i_signal_to_i_pdu_mapping: Element) -> Signal | None:
        signal: Signal | None = super()._load_signal(i_signal_to_i_pdu_mapping)
        element = self._first(i_signal_to_i_pdu_mapping, "&I-SIGNAL")
        if signal is None or element is None:
            return None
        signal.comment = self._description(element, "&SYSTEM-SIGNAL/", "")
        units = [
            f"{props}/{via}&UNIT" for props in (_ON_THE_BUS, _PHYSICAL) for via in ("&COMPU-METHOD/", "")
        ]
        unit = self._first(element, *units)
        signal.unit = None if unit is None else self._text(unit, "DISPLAY-NAME", "SHORT-NAME")
        signal.unit = None if signal.unit == "NoUnit" else signal.unit
        scales = "&COMPU-METHOD/COMPU-INTERNAL-TO-PHYS/COMPU-SCALES/*COMPU-SCALE"
        found = self._all(element, f"{_ON_THE_BUS}/{scales}") or self._all(element, f"{_PHYSICAL}/{scales}")
        self._scale(signal, found)
        if self._text(element, f"{_ON_THE_BUS}/&BASE-TYPE/BASE-TYPE-ENCODING") in _OTHER_ENCODINGS:
            signal.unit = NOT_LINEAR
        return signal

    def _scale(self, signal: Signal, scales: list[Element]) -> None:
        """Whatever the category of their method."""
        choices = OrderedDict[int, Any]()
        lines, ends = set(), list[float]()
        for scale in scales:
            texts = self._text(scale, "LOWER-LIMIT"), self._text(scale, "UPPER-LIMIT")
            limits = [parse_number_string(text, True) for text in texts if text and "INF" not in text.upper()]
            if name := self._text(scale, "COMPU-CONST/VT"):
                choices |= {int(limit): name for limit in limits}
            else:
                lines.add(self._line(scale))
                ends += limits if len(limits) == 2 else []
        line = lines.pop() if lines else (1.0, 0.0)
        if lines or not line:
            signal.unit, line = NOT_LINEAR, (1.0, 0.0)
        signal.conversion = BaseConversion.factory(*line, choices or None, signal.is_float)
        if values := [end * line[0] + line[1] for end in ends]:
            signal.minimum, signal.maximum = min(values), max(values)

    def _line(self, scale: Element) -> tuple[float, float] | None:
        """Its factor and its offset, if it is a line."""
        above, below = (
            [float(each.text or 0) for each in self._all(scale, f"COMPU-RATIONAL-COEFFS/COMPU-{part}/*V")]
            for part in ("NUMERATOR", "DENOMINATOR")
        )
        if not above and self._first(scale, "COMPU-CONST") is None:
            return 1.0, 0.0
        divisor, *powers = below or [1.0]
        is_line = divisor and any(above[1:2]) and not any(above[2:] + powers)
        return (above[1] / divisor, above[0] / divisor) if is_line else None

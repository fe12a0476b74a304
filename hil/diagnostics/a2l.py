"""What an A2L file says of an ECU. An entry is read, and may be refused, only when it is used."""

import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hil.bus.frame import EXTENDED
from hil.bus.layout import Layout
from hil.bus.message import key_of
from hil.channels import MEASURED, matching
from hil.diagnostics.a2l_blocks import Block, read_blocks
from hil.diagnostics.a2l_variable import (
    Definitions,
    EcuVariable,
    read_characteristic,
    read_measurement,
    unsupported,
)
from hil.errors import InputError, located
from hil.settings import nearest, spelt_as

EXTENDED_ID = 1 << 31
_Reader = Callable[[str, Block, Definitions, str], EcuVariable]


class XcpOnCan(NamedTuple):
    command_id: int  # both with EXTENDED_ID, if they have 29 bits
    reply_id: int
    timeout_s: float
    is_big_endian: bool
    is_fd: bool
    switches_bitrate: bool
    longest_frame: int
    pads: bool  # commands to the longest frame

    @property
    def reply_filters(self) -> Any:
        """As python-can takes them."""
        mask = EXTENDED_ID - 1
        return [{"can_id": self.reply_id & mask, "can_mask": mask, "extended": self.reply_id > mask}]


class WorkingPage(NamedTuple):
    """The copy in RAM of a segment in flash."""

    segment: int
    page: int


class A2l:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        whole, self.files = read_blocks(path)
        if len(modules := whole.first("PROJECT").all("MODULE")) != 1:
            raise InputError(f"{path}: it has {len(modules)} MODULE blocks. Give the A2L file of one ECU.")
        self._module, self._memory = modules[0], modules[0].first("MOD_PAR")
        self._definitions: dict[str, dict[str, Block]] = defaultdict(dict)
        self._variables: dict[str, dict[str, list[Block]]] = {"CHARACTERISTIC": {}, "MEASUREMENT": {}}
        for block in self._module.blocks:
            if block.kind in self._variables:
                self._variables[block.kind].setdefault(plain_name(block.name), []).append(block)
            else:
                self._definitions[block.kind][block.name] = block
        self.epk = self._memory.text("EPK") if self._memory.has("EPK") else ""
        self.epk_address = self._memory.whole("ADDR_EPK") if self._memory.has("ADDR_EPK") else None

    def protocol(self, kind: str) -> Block:
        """A block of the XCP data. One for CAN alone comes before the general one."""
        xcp = xcp_data(self._module)
        if not xcp.has("XCP_ON_CAN"):
            raise InputError(
                f"{self.path}: it has no IF_DATA XCP with an XCP_ON_CAN block, so the ECU's ids are unknown. "
                "Add one; hil supports no other transport."
            )
        can = xcp.first("XCP_ON_CAN")
        return (can if can.all(kind) else xcp).first(kind)

    @functools.cached_property
    def link(self) -> XcpOnCan:
        can, layer = self.protocol("XCP_ON_CAN"), self.protocol("PROTOCOL_LAYER")
        ids = [can.whole(keyword) for keyword in ("CAN_ID_MASTER", "CAN_ID_SLAVE")]
        if ids[0] == ids[1] or not all(each < 1 << 11 or each >> 29 == EXTENDED_ID >> 29 for each in ids):
            raise can.damaged("needs two different ids, of 11 bits or with bit 31 set")
        if layer.word(11) != "ADDRESS_GRANULARITY_BYTE":
            with located(self.path):
                raise unsupported(f"{layer.word(11):.40}")
        fd = can.first("CAN_FD")
        return XcpOnCan(
            command_id=ids[0],
            reply_id=ids[1],
            timeout_s=layer.whole(1, bits=16) / 1000,
            is_big_endian=layer.word(10) == "BYTE_ORDER_MSB_FIRST",
            is_fd=can.has("CAN_FD"),
            switches_bitrate=fd.has("CAN_FD_DATA_TRANSFER_BAUDRATE"),
            longest_frame=max(8, min(fd.whole("MAX_DLC", 8), 64)),
            pads=can.has("MAX_DLC_REQUIRED") or fd.has("MAX_DLC_REQUIRED"),
        )

    @functools.cached_property
    def parameters(self) -> dict[str, EcuVariable]:
        """All that hil supports."""
        return self._supported(self._variables["CHARACTERISTIC"], self.parameter)

    def measurements(self, pattern: str = "*") -> dict[str, EcuVariable]:
        """All that match, and that hil supports."""
        return self._supported(matching(pattern, self._variables["MEASUREMENT"]), self.measurement)

    def parameter(self, name: str) -> EcuVariable:
        return self._variable(name, "CHARACTERISTIC", read_characteristic)

    def measurement(self, name: str) -> EcuVariable:
        return self._variable(name, "MEASUREMENT", read_measurement)

    def events_of(self, measurement: EcuVariable) -> list[int]:
        """Those on which it is to be sampled. None means any."""
        choice = xcp_data(self._variables["MEASUREMENT"][measurement.name][0]).first("DAQ_EVENT")
        lists = choice.first("DEFAULT_EVENT_LIST"), choice.first("AVAILABLE_EVENT_LIST"), choice
        block = next((each for each in lists if each.has("EVENT")), choice)
        return [block.whole(place + 1, bits=16) for place, word in enumerate(block.words) if word == "EVENT"]

    def check(self, values: Mapping[str, float], source: object = None) -> None:
        """Refuses all that must not be written."""
        if len({self.parameter(name).name for name in values}) < len(values):
            raise InputError(f"{', '.join(values)}: two of these name the same parameter. Keep one.")
        for name, value in values.items():
            parameter = self.parameter(name)
            with located(f"{source or self.path}: {MEASURED}{name}"):
                parameter.encoded(value)
                self.working_page(parameter)
                if not self.epk:
                    raise InputError(
                        "the A2L file has no EPK, so nothing shows that it matches the firmware. "
                        "Add EPK and ADDR_EPK to its MOD_PAR."
                    )

    def check_ids(self, layout: Layout) -> None:
        for keyword, can_id in ("CAN_ID_MASTER", self.link.command_id), ("CAN_ID_SLAVE", self.link.reply_id):
            key = key_of(can_id & ~EXTENDED_ID, EXTENDED * (can_id >= EXTENDED_ID))
            for message in (message for message in layout.messages if message.key == key):
                raise InputError(
                    f"{self.path}: its {keyword}, {message.can_id:#x}, is the id of {message.name} in "
                    f"{layout.files[1]}. Take that message out of the map, or give XCP another id."
                )

    def working_page(self, parameter: EcuVariable) -> WorkingPage | None:
        """None in plain RAM. Refuses an address that the file does not show to be either."""
        if self._memory.whole("ECU_CALIBRATION_OFFSET", 0):
            raise unsupported("ECU_CALIBRATION_OFFSET")
        if "VARIANT_CODING" in self._definitions and parameter.name in self._with_variants:
            raise unsupported("VARIANT_CODING")
        for segment in self._memory.all("MEMORY_SEGMENT"):
            xcp, offset = xcp_data(segment).first("SEGMENT"), parameter.address - segment.whole(5)
            extension = xcp.whole(2) if xcp.words else 0
            if extension == parameter.extension and 0 <= offset <= segment.whole(6) - parameter.size:
                if xcp.has("ADDRESS_MAPPING"):
                    raise unsupported("ADDRESS_MAPPING")
                return _working_page(segment, xcp)
        raise InputError(
            f"no MEMORY_SEGMENT of the A2L file holds its address, {parameter.address:#x}, "
            "so nothing shows that it is RAM. hil writes only RAM."
        )

    @functools.cached_property
    def _with_variants(self) -> set[str]:
        varied = self._module.first("VARIANT_CODING").all("VAR_CHARACTERISTIC")
        return {plain_name(block.name) for block in varied}

    def _variable(self, typed: str, kind: str, read: _Reader) -> EcuVariable:
        known = self._variables[kind]
        if not (name := spelt_as(plain_name(typed), known)):
            is_inside = any(typed.startswith(plain_name(each)) for each in self._definitions["INSTANCE"])
            remedy = unsupported("an INSTANCE of a type") if is_inside else nearest(typed, known)
            raise InputError(f"{MEASURED}{typed}: {self.path} has no such {kind}. {remedy}")
        with located(f"{MEASURED}{name}"):
            if known[name][1:]:
                raise known[name][1].damaged(f"{known[name][1].name} has the name of another")
            return read(name, known[name][0], self._definitions, self._byte_order)

    @functools.cached_property
    def _byte_order(self) -> str:
        common, layer = self._module.first("MOD_COMMON"), xcp_data(self._module).first("PROTOCOL_LAYER")
        if common.has("BYTE_ORDER"):
            return common.word("BYTE_ORDER")
        return "MSB_FIRST" if layer.has("BYTE_ORDER_MSB_FIRST") else "MSB_LAST"

    @staticmethod
    def _supported(names: Iterable[str], read: Callable[[str], EcuVariable]) -> dict[str, EcuVariable]:
        found = {}
        for name in names:
            with contextlib.suppress(InputError):
                found[name] = read(name)
        return found


def plain_name(name: str) -> str:
    """Abs.slip[0] becomes Abs_slip_0, which can stand in a formula or a key."""
    return re.sub(r"\W+", "_", name.rstrip("]"))


def xcp_data(block: Block) -> Block:
    named = {data.name: data for data in block.all("IF_DATA")}
    return named.get("XCPplus") or named.get("XCP") or block.first("IF_DATA XCP")


def _working_page(segment: Block, xcp: Block) -> WorkingPage | None:
    """XCP writes flash only with PROGRAM, so a page beside the reference page that takes DOWNLOAD is RAM."""
    pages, memory = xcp.all("PAGE"), segment.word(3)
    usable = [page for page in pages if not any(word.endswith("NOT_ALLOWED") for word in page.words)]
    has_reference = any(page.has("XCP_WRITE_ACCESS_NOT_ALLOWED") for page in pages)
    if memory == "RAM" and len(usable) == len(pages) <= 1:
        return None
    if usable and (memory == "RAM" or (has_reference and memory in ("FLASH", "ROM", "EPROM"))):
        return WorkingPage(xcp.whole(0, bits=8), usable[0].whole(0, bits=8))
    raise InputError(
        f"it is in the segment {segment.name}, which is {memory:.20} and has no working page "
        "that XCP may write. hil writes only RAM."
    )

"""Small AUTOSAR 4 system descriptions."""

VARIANT = "SW-DATA-DEF-PROPS-VARIANTS/SW-DATA-DEF-PROPS-CONDITIONAL"
CYCLIC = (
    "I-PDU-TIMING-SPECIFICATIONS/I-PDU-TIMING/TRANSMISSION-MODE-DECLARATION/"
    "TRANSMISSION-MODE-TRUE-TIMING/CYCLIC-TIMING/TIME-PERIOD/VALUE"
)


def element(tag, name, *content):
    return f"<{tag}><SHORT-NAME>{name}</SHORT-NAME>{''.join(content)}</{tag}>"


def nested(path, content):
    tags = path.split("/")
    return "".join(f"<{tag}>" for tag in tags) + str(content) + "".join(f"</{tag}>" for tag in tags[::-1])


def ref(tag, name, kind=None):
    return f'<{tag}-REF DEST="{kind or tag}">/P/{name}</{tag}-REF>'


def described(comment, language="EN"):
    return f'<DESC><L-2 L="{language}">{comment}</L-2></DESC>' * bool(comment)


def place(start):
    return nested("PACKING-BYTE-ORDER", "MOST-SIGNIFICANT-BYTE-LAST") + nested("START-POSITION", start)


def signal(name, start, unit, factor, comment="", on_the_bus=False, update_bit=None):
    """Of 16 bits, signed: its place in a PDU, and its elements."""
    method = ref("COMPU-METHOD", f"{name}_Line")
    coding = ref("BASE-TYPE", "S16", "SW-BASE-TYPE") + method * on_the_bus
    coding += nested("INVALID-VALUE/NUMERICAL-VALUE-SPECIFICATION/VALUE", 32767)
    line = nested("COMPU-NUMERATOR", f"<V>0</V><V>{factor}</V>") + nested("COMPU-DENOMINATOR/V", 1)
    physical = nested(f"PHYSICAL-PROPS/{VARIANT}", method) * (not on_the_bus)
    update = nested("UPDATE-INDICATION-BIT-POSITION", update_bit) * bool(update_bit)
    return element("I-SIGNAL-TO-I-PDU-MAPPING", name, ref("I-SIGNAL", name), place(start), update), [
        element(
            "I-SIGNAL",
            name,
            nested("LENGTH", 16),
            nested(f"NETWORK-REPRESENTATION-PROPS/{VARIANT}", coding),
            ref("SYSTEM-SIGNAL", f"{name}_System"),
        ),
        element("SYSTEM-SIGNAL", f"{name}_System", described(comment), physical),
        element(
            "COMPU-METHOD",
            f"{name}_Line",
            nested("CATEGORY", "LINEAR"),
            ref("UNIT", f"{name}_Unit"),
            nested("COMPU-INTERNAL-TO-PHYS/COMPU-SCALES/COMPU-SCALE/COMPU-RATIONAL-COEFFS", line),
        ),
        element("UNIT", f"{name}_Unit", nested("DISPLAY-NAME", unit)),
    ]


def frame(name, can_id, length, *signals, period_s=0.02, pdu_start=0):
    """Its triggering, and its elements."""
    pdu = element("PDU-TO-FRAME-MAPPING", "M", place(pdu_start), ref("PDU", f"{name}_Pdu", "I-SIGNAL-I-PDU"))
    trigger = ref("FRAME", name, "CAN-FRAME"), nested("IDENTIFIER", can_id)
    return element("CAN-FRAME-TRIGGERING", name, *trigger), [
        element("CAN-FRAME", name, nested("FRAME-LENGTH", length), nested("PDU-TO-FRAME-MAPPINGS", pdu)),
        element(
            "I-SIGNAL-I-PDU",
            f"{name}_Pdu",
            nested("LENGTH", length),
            nested(CYCLIC, period_s),
            nested("I-SIGNAL-TO-PDU-MAPPINGS", "".join(mapping for mapping, _ in signals)),
            nested("UNUSED-BIT-PATTERN", 0x55),
        ),
        *(each for _, elements in signals for each in elements),
    ]


def arxml(*frames, comment=""):
    triggers = nested("FRAME-TRIGGERINGS", "".join(trigger for trigger, _ in frames))
    channels = "CAN-CLUSTER-VARIANTS/CAN-CLUSTER-CONDITIONAL/PHYSICAL-CHANNELS"
    channel = nested(channels, element("CAN-PHYSICAL-CHANNEL", "A", triggers))
    elements = [
        element("CAN-CLUSTER", "Chassis", described(comment, "DE"), channel),
        element("SW-BASE-TYPE", "S16", nested("BASE-TYPE-ENCODING", "2C")),
        *(each for _, elements in frames for each in elements),
    ]
    packages = nested("AR-PACKAGES", element("AR-PACKAGE", "P", nested("ELEMENTS", "".join(elements))))
    root = f'<AUTOSAR xmlns="http://autosar.org/schema/r4.0">{packages}</AUTOSAR>'
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}'

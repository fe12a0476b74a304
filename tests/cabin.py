"""A car with further signals: the bench's own DBC and map, and three more messages."""

import can
import cantools

from hil.bus.loading import BENCH_DBC, BUILT_IN_MAPS

MESSAGES = """
BO_ 768 Cabin: 8 Bench
 SG_ Checksum : 0|8@1+ (1,0) [0|255] "" ECU
 SG_ Counter : 8|4@1+ (1,0) [0|14] "" ECU
 SG_ EscOff : 12|1@1+ (1,0) [0|1] "" ECU
 SG_ Gear : 13|3@1+ (1,0) [0|7] "" ECU
 SG_ Voltage : 16|8@1+ (0.1,0) [0|25.4] "V" ECU
 SG_ Outside : 31|12@0- (0.25,-5) [-517|506.75] "degC" ECU
 SG_ WheelQuality : 40|2@1+ (1,0) [0|3] "" ECU
 SG_ Pulses : 48|8@1+ (1,0) [0|255] "" ECU

BO_ 769 EcuState: 4 ECU
 SG_ Checksum : 0|8@1+ (1,0) [0|255] "" Bench
 SG_ Counter : 8|4@1+ (1,0) [0|14] "" Bench
 SG_ Mode : 12|2@1+ (1,0) [0|3] "" Bench
 SG_ Echo : 16|16@1- (0.1,0) [0|0] "V" Bench

BO_ 770 Ins: 8 Bench
 SG_ Page M : 0|8@1+ (1,0) [0|0] "" ECU
 SG_ Speed m0 : 8|16@1+ (0.01,0) [0|0] "km/h" ECU
 SG_ Sideslip m0 : 24|16@1- (0.01,0) [0|0] "deg" ECU
 SG_ Height m1 : 8|32@1- (1,0) [0|0] "m" ECU

BA_ "GenMsgCycleTime" BO_ 768 20;
BA_ "GenMsgCycleTime" BO_ 769 10;
BA_ "GenMsgCycleTime" BO_ 770 10;
BA_ "GenSigStartValue" SG_ 769 Mode 1;
VAL_ 768 Gear 0 "P" 1 "R" 2 "N" 3 "D" 4 "1" 6 "Spare" 7 "Spare" ;
VAL_ 768 Voltage 255 "SNA" ;
VAL_ 768 WheelQuality 0 "Init" 1 "OK" 2 "Error" ;
VAL_ 769 Mode 0 "Off" 1 "Idle" 2 "Busy" 3 "Invalid" ;
SIG_VALTYPE_ 770 Height : 1;
"""
DEFINITION = 'BA_DEF_ SG_ "GenSigStartValue" INT 0 65535;\nBA_DEF_DEF_ "GenMsgCycleTime"'
PROTECTED = """
[messages.{name}]
counter = "Counter"
checksum = {{ signal = "Checksum", kind = "e2e1", data_id = {data_id} }}
"""


def write_car(folder, send="", **replaced):
    """Returns the map. `send` has further lines for its [send], and `replaced` other links for its own."""
    text = BENCH_DBC.read_text().replace('BA_DEF_DEF_ "GenMsgCycleTime"', DEFINITION)
    messages, _, details = MESSAGES.partition("\nBA_ ")
    (folder / "bench.dbc").write_text(text.replace("\nCM_ ", f"{messages}\nCM_ ", 1) + f"BA_ {details}")
    lines = BUILT_IN_MAPS["pressure"].read_text().replace("[send]", f"[send]\n{send}").splitlines()
    lines = [
        f"{key} = {replaced[key]}" if (key := line.partition(" ")[0]) in replaced else line for line in lines
    ]
    tables = [PROTECTED.format(name=name, data_id=n) for name, n in (("EcuState", 769), ("Cabin", 768))]
    head = ['rest_bus = ["Cabin"]', 'from_ecu = ["EcuState"]']
    (folder / "car.toml").write_text(
        "\n".join([*head, *lines, *tables, 'values = { Gear = "D", Voltage = 13.5 }'])
    )
    return folder / "car.toml"


def on_the_wire(result, signal_map, name, **decoding):
    """Each logged frame of that message: the row of the record, cantools' signals, and the bytes."""
    message = cantools.database.load_file(signal_map.with_name("bench.dbc")).get_message_by_name(name)
    with can.BLFReader(result.folder / "can.blf") as log:
        return [
            (
                round(1000 * (frame.timestamp - log.start_timestamp)),
                message.decode(frame.data, **decoding),
                frame.data,
            )
            for frame in log
            if frame.arbitration_id == message.frame_id
        ]

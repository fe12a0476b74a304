"""What the reference controller remembers between steps. Everything starts at zero."""

import numpy as np

FL, FR, RL, RR = range(4)
GRAVITY_MPS2 = 9.81
MAX_BAR = 250.0


def _floats(names: str) -> list[tuple[str, type]]:
    return [(name, float) for name in names.split()]


WHEEL = np.dtype(
    _floats("""speed_mps observed_mps grip_bar pressure_bar sent_bar older_bar oldest_bar mps2_per_bar
   command_bar limited""")
)
STATE = {
    "wheels": (WHEEL, 4),
    **dict(
        _floats(
            "started speed_mps acceleration_mps2 bias_mps2 p_ss p_sb p_bb mu abs_active probing probe_s settled_s"
        )
    ),
    "probe": int,
}

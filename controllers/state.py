"""What the reference controller remembers between steps. Everything starts at zero."""

import numpy as np

STEP_S = 0.005
FL, FR, RL, RR = range(4)
GRAVITY_MPS2 = 9.81
STEEPEST_MPS2 = 3.0  # of a road's slope or bank
MAX_BAR = 250.0
COASTING_NM = 30.0  # less drive torque causes no slip to speak of, even on ice
ABS_STARTS_ABOVE_MPS = 3.0
STANDING_MPS, TURNS_MPS = 0.15, 0.4
TOOTH_M = 0.04
TIGHT_TURN_RAD = 0.15  # of the front wheels, whose hubs' speeds are then known only roughly
DOUBTED_MPS = 0.4  # so much slack shows that a wheel's sliding is not real
VEER_BAND_RAD = 0.025  # a smaller change of heading is left alone
PAD_CONTACT_BAR = 1.0
RELEASED_BAR = 3.5  # a brake below this hardly drags
DRAINED_S = 0.3  # so long after the model says so, that is true of cold fluid too

# A wheel's speeds are those of its rim. Torques are given as the pressure that balances them.
WHEEL = {
    "size_error": float,  # learnt: −0.1 on a spare wheel that is 10% small
    "speed_mps": float,  # as last measured
    "unseen_s": float,  # since that measurement
    "observed_mps": float,
    "rim_mps2": float,  # measured and smoothed
    "trend_mps2": float,  # observed, and smoothed more
    "reserve": float,  # from 1 without slip to 0 at the target
    "overshoot": float,  # the foreseen sliding beyond the target, as a share of it
    "skid_s": float,  # for how long it has slid far beyond the target without recovering
    "underuse": float,  # the recent reserve under ABS
    "slack_mps": float,  # sliding that ABS has stopped believing in
    "grip_bar": float,  # the road's torque on the wheel, less the drive's
    "mps2_per_bar": float,
    "drive_share": float,
    "hub_per_speed": float,  # the hub moves at hub_per_speed · vehicle speed + hub_offset_mps
    "hub_offset_mps": float,
    "vehicle_mps": float,  # the vehicle speed at which it would not slip
    "steady_s": float,  # for how long it has kept pace with the car, at whatever slip
    "released_s": float,  # for how long its brake has been asked for next to nothing
    "driven": bool,
    "free": bool,  # of brake and drive
    "sliding_mps": float,  # positive under braking
    "hold_bar": float,  # keeps the sliding as it is
    "foreseen_mps": float,  # the sliding once the commands under way have acted
    "road_bar": float,  # what the road has lately taken
    "usual_bar": float,  # the same over a longer time
    "demand_bar": float,  # of the driver, ESC and TCS
    "slip_ratio": float,  # on the slip target
    "command_bar": float,
    "antilock": bool,
    "since_probe_s": float,
    "sent_bar": float,  # the last three commands
    "older_bar": float,
    "oldest_bar": float,
    "pressure_bar": float,  # modelled, as is the next
    "valve_bar": float,
    "owed": float,  # valve duty that was too short to send: positive for the inlet
    "read_mps": float,  # the last reading, credible or not
    "unread_s": float,
    "step_mps": float,  # its change from the one before, and the change before that
    "older_step_mps": float,
    "step_s": float,  # that the last change took
    "jumps": float,
    "frozen_mps": float,  # by how much the car's speed has changed while this signal has not
    "frozen_m": float,  # and how far the wheel claims to have rolled meanwhile
    "astray_s": float,
    "spun_nm": float,  # the drive torque that made it leave the car's speed
    "reversed_s": float,
    "failed": bool,
}

# The sums are over the second half of a trial.
SEARCH = {
    "level": float,
    "steps": int,
    "slip": float,
    "deceleration": float,
    "last_slip": float,
    "last_deceleration": float,
    "settled_mps2": float,  # the deceleration as that half began
    "noise": float,  # the share by which it lately changed within a half
}

# A sudden change in an accelerometer's reading that waits for an explanation.
JOLT = {"read_mps2": float, "age_s": float, "noise_mps2": float, "size_mps2": float, "waited_s": float}
# A reading that has not changed, and what its cause was when it last did.
FREEZE = {"reading": float, "cause": float, "same_s": float}

STATE = {
    "search": np.dtype(list(SEARCH.items())),
    "wheels": (np.dtype(list(WHEEL.items()), align=True), 4),
    "awake_s": float,
    "started": bool,
    "reversing": bool,  # speeds, accelerations and drive torque are then positive backwards
    "master_bar": float,
    "drive_nm": float,
    "flywheel_s": float,  # for so long yet, the engine's inertia may keep its wheels
    "spun": bool,  # too fast,
    "dragged": bool,  # or too slow
    "coasts": bool,  # the drive pushes no wheel
    "left_faster": (float, 2),  # on each axle, as a share
    "front_faster": float,
    "sides_learnt_s": float,
    "axles_learnt_s": float,
    # The speed filter: its three states, then their covariance.
    "speed_mps": float,
    "bias_mps2": float,
    "excess": float,
    "speed_variance": float,
    "bias_variance": float,
    "excess_variance": float,
    "speed_with_bias": float,
    "speed_with_excess": float,
    "bias_with_excess": float,
    "acceleration_mps2": float,
    "mu": float,
    "probe": int,  # the rear wheel that is let roll, or 0
    "last_probe": int,
    "probe_s": float,
    "used_ax": bool,
    "fades": bool,
    "wariness": float,  # 1 while a wheel skids under ABS, then fading
    "skid_mu": float,  # the friction at that skid
    "braking_mps2": float,  # smoothed
    "best_braking_mps2": float,  # since the speed was last seen
    # Lateral motion
    "steer_rad": float,  # without its sensor, as the wheel speeds show it
    "steering_jumps": bool,
    "yaw_rate_radps": float,
    "yaw_bias_radps": float,
    "straight_s": float,
    "ay_mps2": float,
    "bank_mps2": float,  # the part of it that only holds the car against gravity
    "understeer_error": float,  # learnt, in s²/m²
    "wanted_yaw_radps": float,
    "yaw_error_radps": float,
    "drift_rad": float,  # the rear axle's slip angle
    "grips": bool,  # the road has lately given far more than this turn needs
    "veer_rad": float,  # how far the car has turned under ABS while steered straight
    # Interventions
    "split_bar": (float, 2),  # how far each side's allowance over the other has grown
    "abs_active": bool,
    "abs_s": float,  # for how long
    "tcs_active": bool,
    "esc_active": bool,
    "torque_limit_nm": float,  # on the size of the drive's torque, whichever way it acts
    "blended_nm": float,  # the regeneration that stands in for the brakes
    "blend_barred": bool,  # until the pedal is released
    "drag_limited": bool,
    "drag_nm": float,  # that the road seems to take
    "ceiling_nm": float,
    "recent_nm": float,
    "gripping_s": float,
    "pump_s": float,  # left to run
    "pump_speed": float,
    "flow_loss": float,  # learnt: the share by which the valves and the pump pass less than when warm
    "stored_cm3": (float, 2),  # in each circuit's accumulator
    # The monitor's verdicts, and the evidence that leads to them
    "failed_wheels": int,
    "has_pedal": bool,
    "has_ax": bool,
    "has_yaw": bool,
    "has_torque": bool,
    "handed_back": bool,  # the brakes, to the driver
    "pedal_failed": bool,
    "ax_failed": bool,
    "yaw_failed": bool,  # or lateral acceleration, or steering
    "lamp": bool,
    "pedal_doubt_s": float,
    "released_s": float,
    "vain_esc_s": float,  # for how long it has fought a slide that never came
    "after_esc_s": float,  # left until the wheels that it braked have recovered
    "lost_s": float,
    "found_s": float,  # left until a lost speed estimate is forgiven
    "ax_doubt_s": float,
    "jolt_mps2": float,  # the greatest recent change in ax, or 1 while that is unknown
    "ax_jolt": np.dtype(list(JOLT.items())),
    "ax_freeze": np.dtype(list(FREEZE.items())),
    "yaw_freeze": np.dtype(list(FREEZE.items())),
    "ay_jolt": np.dtype(list(JOLT.items())),
    "yaw_read_radps": float,
    "yaw_unseen_s": float,
    "yaw_mismatch_radps": float,
    "yaw_doubt_s": float,
    "reversal_doubt_s": float,
    "ay_doubt_s": float,
    "steering_doubt_s": float,
}
MEASUREMENTS = {"mu": ""}

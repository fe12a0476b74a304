"""The reference controller's parameters. One calibration serves every car, road and command mode."""

from hil.ecu import Parameter, coded

PARAMETERS = {
    "slip_high_mu": Parameter(0.08, 0.02, 0.25, "ABS slip target on a road with a friction of 1"),
    "slip_low_mu": Parameter(0.07, 0.02, 0.25, "ABS slip target as friction goes to 0"),
    "slip_offset_mps": Parameter(
        0.0, -0.3, 0.5, "Sliding speed added to the target, which tells at low speed"
    ),
    "rear_slip_ratio": Parameter(0.95, 0.4, 1.3, "Rear slip target over the front's"),
    "slip_gain_per_s": Parameter(25, 3, 120, "Rate at which a slip error is closed"),
    "observer_gain": Parameter(0.4, 0.1, 0.9, "Share of a wheel observer's error that one step corrects"),
    "front_mps2_per_bar": Parameter(6, 2, 15, "Assumed answer of a front wheel's rim to pressure"),
    "rear_mps2_per_bar": Parameter(3, 1, 10, "The same for a rear wheel"),
    "prediction": Parameter(1, 0, 2.5, "Weight of the slip that pressure already under way will add"),
    "entry_slip": Parameter(0.11, 0.04, 0.3, "Slip at which ABS starts"),
    "entry_lead_s": Parameter(0.025, 0, 0.06, "How far ahead that slip is foreseen"),
    "probe_tolerance": Parameter(
        0.008, 0.002, 0.05, "Relative doubt in speed at which a rear wheel is freed"
    ),
    **coded("wheel_radius_m", "wheelbase_m", "track_front_m", "track_rear_m", "steering_ratio"),
    **coded("drive_share_front", "sends_outlet_valve"),
    **coded("reads_master_pressure_bar", "reads_ax_mps2"),
}

"""The reference controller's parameters. One calibration serves every car, road and command mode."""

from hil.ecu import Parameter, coded

ABS = {
    "slip_high_mu": Parameter(0.0962, 0.02, 0.25, "ABS slip target at a friction of 1"),
    "slip_low_mu": Parameter(0.097, 0.02, 0.25, "ABS slip target as friction goes to 0"),
    "rear_slip_ratio": Parameter(1.15, 0.4, 1.3, "Rear slip target over the front's"),
    "slip_gain_per_s": Parameter(39.4, 3, 120, "Rate at which a slip error is closed"),
    "gain_halved_at_mps": Parameter(12.1, 0, 30, "Speed at which that rate has fallen to half"),
    "climb": Parameter(0.9, 0, 3, "Share of pressure added to a wheel that is far below its slip target"),
    "climb_lag_s": Parameter(0.08, 0.01, 0.3, "How long it takes to build up"),
    "recall": Parameter(0.573, 0, 1, "Weight of the pressure that a wheel has lately taken"),
    "low_mu_boldness": Parameter(0.3, 0, 1, "Factor on corrections at a driven wheel, on ice"),
    "drop": Parameter(0.104, 0, 0.6, "Share of pressure taken from a wheel at twice its slip target"),
    "wariness": Parameter(
        0.75, 0, 0.9, "Share by which the slip target is lowered at low speed after a skid"
    ),
    "slip_margin": Parameter(0.4, 0, 4, "Slip kept in hand, in standard deviations of the speed estimate"),
    "tire_follows": Parameter(0.306, 0, 1, "Share of a pressure step that a gripping tire takes at once"),
    "observer_gain": Parameter(0.504, 0.1, 0.9, "Share of a wheel observer's error that one step corrects"),
    "front_mps2_per_bar": Parameter(4.56, 2, 20, "Front rim deceleration for each bar, in the observer"),
    "rear_mps2_per_bar": Parameter(2.91, 1, 10, "The same for a rear wheel"),
    "prediction": Parameter(0.95, 0, 2.5, "Weight of the slip that pressure already under way will add"),
    "entry_slip": Parameter(0.0977, 0.04, 0.3, "Slip at which ABS starts"),
    "entry_margin_mps": Parameter(0.28, 0.2, 2, "Sliding speed added to that"),
    "entry_lead_s": Parameter(0.06, 0, 0.1, "How far ahead that slip is foreseen"),
    "valve_caution": Parameter(1.11, 0, 3, "How much the inlets narrow as the accumulator fills"),
    "shortest_pulse_s": Parameter(0.0012, 0, 0.0025, "Shortest time for which a valve is opened or closed"),
    "speed_doubt": Parameter(0.008, 0.002, 0.05, "Relative doubt in speed at which a rear wheel is let roll"),
}
DISTRIBUTION = {
    "ebd_slip": Parameter(0.016, 0.005, 0.1, "Slip by which a rear wheel may exceed the front"),
    "split_step_bar": Parameter(10, 2, 100, "Front pressure difference allowed at once on split friction"),
    "split_rise_bar_per_s": Parameter(45, 5, 300, "Growth of that difference"),
    "split_yaw_bar_per_radps": Parameter(900, 0, 3000, "Its reduction for yaw towards the grippy side"),
}
TCS = {
    "spin_slip": Parameter(0.107, 0.03, 0.3, "Drive slip target"),
    "spin_floor_mps": Parameter(0.57, 0.1, 3, "Least wheel spin allowed, for driving off"),
    "spin_gain_nm_per_mps": Parameter(260, 10, 500, "Drive torque taken off for excess wheel spin"),
    "spin_rise_ratio": Parameter(4.93, 1, 10, "Factor on that gain for adding torque, which is slow"),
    "spin_retreat": Parameter(0.93, 0.6, 1, "Share of the torque at which an axle spun that it gets back"),
    "spin_creep_per_s2": Parameter(0.22, 0.2, 2, "How the relative growth from there quickens"),
    "spin_lead_s": Parameter(0.0385, 0, 0.15, "How far ahead wheel spin is foreseen"),
    "spin_difference_mps": Parameter(2.05, 0.3, 3, "Spin over the other wheel's at which the brake holds it"),
    "spin_brake_per_s": Parameter(4.38, 1, 100, "Rate at which the brake closes an error in that"),
    "spin_brake_bar": Parameter(81, 0, 100, "Most pressure on a spinning front wheel; twice at the rear"),
}
DRAG = {
    "drag_slip": Parameter(0.035, 0.01, 0.15, "Slip target under engine drag or regeneration"),
    "drag_rate_per_s": Parameter(4, 0.5, 20, "Relative fall of the drag at twice that slip"),
    "drag_gain": Parameter(0.5, 0, 3, "Share of the drag that is withdrawn at once, at twice that slip"),
    "regeneration_share": Parameter(
        0.6, 0, 1, "Share of a gentle stop that an electric drive takes, by wire"
    ),
}
ESC = {
    "understeer_s2_per_m2": Parameter(5e-4, 0, 4e-3, "Stability factor of the reference yaw rate"),
    "yaw_lag_s": Parameter(0.1, 0.02, 0.4, "Lag of the reference yaw rate"),
    "yaw_band_radps": Parameter(0.06, 0.02, 0.3, "Oversteer that ESC tolerates"),
    "yaw_gain_bar_per_radps": Parameter(400, 20, 2000, "Outer front pressure for oversteer beyond that"),
    "yaw_slip_ratio": Parameter(4, 1, 6, "Factor on that wheel's slip target, which sheds its side force"),
    "relief_per_radps": Parameter(10.3, 0, 30, "Share of the driver's inner-side pressure taken off for it"),
    "drift_band_rad": Parameter(0.08, 0.02, 0.3, "Rear slip angle that ESC tolerates at a friction of 1"),
    "drift_gain_per_s": Parameter(2, 0, 10, "Oversteer counted for each radian beyond that"),
    "plough_band_radps": Parameter(0.15, 0.03, 1, "Understeer that ESC tolerates"),
    "plough_gain_bar_per_radps": Parameter(80, 0, 500, "Inner rear pressure for understeer beyond that"),
}
CODING = coded("wheel_radius_m", "wheelbase_m", "track_front_m", "track_rear_m", "steering_ratio")
CODING |= coded("drive_share_front", "reads_torque_request_nm", "reads_drive_torque_nm", "reads_ax_mps2")
CODING |= coded("reads_master_pressure_bar", "reads_ay_mps2", "reads_yaw_rate_radps")
CODING |= coded("reads_steering_wheel_rad", "sends_cut_valve_1", "max_regeneration_nm")
CODING |= coded("sends_brake_pressure_bar", "sends_brake_torque_nm", "sends_outlet_valve")
PARAMETERS = ABS | DISTRIBUTION | TCS | DRAG | ESC | CODING

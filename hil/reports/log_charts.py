"""The charts of a replay, in which the log's curve is drawn over the ECU's answer or the plant's output."""

from hil.channels import OF_THE_LOG, compared_with_log, logged_name
from hil.quantities import Role, each_wheel
from hil.recording.summary import Summary
from hil.reports import formatting
from hil.reports.charts import Chart, further_charts

_TOLD = (
    Chart("Wheel speeds", each_wheel("sensor_wheel_speed_{}_radps"), ["command_speed_estimate_mps"]),
    Chart("Pedals", ["sensor_master_pressure_bar", "sensor_torque_request_nm"]),
    Chart("Acceleration", ["sensor_ax_mps2", "sensor_ay_mps2"]),
    Chart("Steering and yaw rate", ["sensor_steering_wheel_rad", "sensor_yaw_rate_radps"]),
)


def measured_charts(summary: Summary) -> list[Chart]:
    return [
        Chart(f"{formatting.caption(name)}: plant and measurement", [name], [OF_THE_LOG + name], always=True)
        for name in compared_with_log(summary.channels)
    ]


def replay_charts(summary: Summary) -> list[Chart]:
    """Of a bus log: what the ECU was told, and its answers. Those that differ come first."""
    twins = {each.name for each in summary.channels if each.role == Role.LOGGED}
    paired = [each.name for each in summary.channels if logged_name(each.name) in twins]
    differing = [finding.channels[0] for finding in summary.findings if finding.name == "log"]
    others = [each for each in summary.channels if each.name not in twins and each.name not in paired]
    plots = [Chart(", ".join(names), names, always=True) for names in summary.plots]
    answers = [
        Chart(name, [name], [logged_name(name)], name in differing)
        for name in dict.fromkeys(differing + paired)
    ]
    return [*_TOLD, *plots, *answers, *further_charts(summary.replace(channels=others, plots=[]))]

"""What a bus log as its `inputs` makes of a scenario."""

from hil.bus.log_formats import LOG_FORMATS, is_bus_log
from hil.errors import InputError
from hil.scenarios.log_channels import OF_THE_CAR
from hil.scenarios.log_settings import LogSettings
from hil.scenarios.scenario import DriverSettings, Scenario
from hil.verdicts.metrics.registry import channels_for

_HEADLINE = ("different_s", "same_until_s", "worst_difference_ratio")
_CHANGE_THE_FRAMES = ("faults", "stimuli", "bus_delay_ms", "drive_off", "manual", "procedure")
_OF_A_DRIVE = ("columns", "inputs_from_s", "follow_log_speed")


def with_log(scenario: Scenario) -> Scenario:
    """Figures and plots of the car are dropped. A criterion on it is refused later, with its names."""
    if not scenario.inputs:
        return scenario
    if not is_bus_log(scenario.inputs, if_missing=bool(scenario.log)):
        if scenario.log:
            raise InputError(
                f"{scenario.inputs}: [log] needs a bus log: {', '.join(LOG_FORMATS)}. "
                "A logged drive has inputs_from_s and [columns]."
            )
        return scenario
    given = [key for key in _CHANGE_THE_FRAMES + _OF_A_DRIVE if getattr(scenario, key)]
    for key in given + ["driver"] * (scenario.driver != DriverSettings()):
        raise InputError(
            f"{scenario.name}: a bus log is played as it is, so it cannot have {key}. "
            "Leave that out, or start from the scenario replay."
        )
    metrics = [name for name in scenario.metrics if OF_THE_CAR.isdisjoint(channels_for([name]))]
    changes = {
        "log": scenario.log or LogSettings(),
        "open_loop": False,
        "metrics": tuple(dict.fromkeys([*_HEADLINE, *metrics])),
        "plots": tuple(plot for plot in scenario.plots if OF_THE_CAR.isdisjoint(plot)),
    }
    return scenario.model_copy(update=changes)

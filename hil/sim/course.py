"""Where the driver is to go: cones, and the smoothest path between them."""

import functools
import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hil.jit import Table
from hil.settings import Settings
from hil.sim.driver import WAYPOINT_SPACING_M, Waypoint

CONE_SPACING_M = 3.0
CIRCLE_ENTRY_M = 30.0  # the curvature builds up over this distance
CIRCLE_LENGTH_M = 5000.0
RUN_OUT_M = 30.0
CLEARANCE_M = 0.15  # what the driver aims to keep from a cone, where the lane allows


class Course(Settings):
    kind: Literal["straight", "circle", "iso3888-1", "iso3888-2", "slalom"]
    direction: Literal["left", "right"] = "left"  # of the first turn
    start_m: float = Field(30, ge=5, le=500)  # of the first cone
    radius_m: float = Field(100, ge=4, le=5000)
    side_lane_offset_m: float = Field(3.5, ge=0, le=10)  # iso3888-1: from right edge to right edge
    cones: int = Field(7, ge=2, le=20)  # slalom
    spacing_m: float = Field(18, ge=8, le=60)


class Lane(NamedTuple):
    """A stretch that the car's body must pass within. An open side is infinite."""

    from_x_m: float
    to_x_m: float
    right_m: float
    left_m: float


def lanes_of(course: Course, width_m: float) -> list[Lane]:
    entry_m = 1.1 * width_m + 0.25
    edge_m = -entry_m / 2
    rows: list[tuple[float, float, float, float]] = []  # from x, to x, right edge, width
    if course.kind == "iso3888-1":
        side_m = edge_m + course.side_lane_offset_m
        rows = [
            (0, 15, edge_m, entry_m),
            (45, 70, side_m, 1.2 * width_m + 0.25),
            (95, 125, edge_m, 1.3 * width_m + 0.25),
        ]
    elif course.kind == "iso3888-2":
        rows = [
            (0, 12, edge_m, entry_m),
            (25.5, 36.5, 1 - edge_m, width_m + 1),
            (49, 61, edge_m, max(1.3 * width_m + 0.25, 3)),
        ]
    lanes = [Lane(start, end, right, right + width) for start, end, right, width in rows]
    if course.kind == "slalom":
        sides = [(0, math.inf), (-math.inf, 0)]
        lanes = [
            Lane(cone * course.spacing_m, cone * course.spacing_m, *sides[cone % 2])
            for cone in range(course.cones)
        ]
    if course.direction == "right":
        lanes = [lane._replace(right_m=-lane.left_m, left_m=-lane.right_m) for lane in lanes]
    return [
        Lane(course.start_m + start, course.start_m + end, right, left) for start, end, right, left in lanes
    ]


def cones_of(course: Course, width_m: float) -> list[tuple[float, float, int]]:
    """x, y, and 1 for a cone that must stay on the car's left or -1 on its right."""
    return [
        (float(x_m), y_m, side)
        for lane in lanes_of(course, width_m)
        for x_m in np.linspace(
            lane.from_x_m, lane.to_x_m, 1 + math.ceil((lane.to_x_m - lane.from_x_m) / CONE_SPACING_M)
        )
        for y_m, side in ((lane.left_m, 1), (lane.right_m, -1))
        if math.isfinite(y_m)
    ]


@functools.lru_cache(32)
def path_of(course: Course, width_m: float, length_m: float) -> Table[Waypoint]:
    if course.kind == "straight":
        return _waypoints(np.zeros(2))
    if course.kind == "circle":
        entered = np.minimum(np.arange(0, CIRCLE_LENGTH_M, WAYPOINT_SPACING_M) / CIRCLE_ENTRY_M, 1)
        turn = 1 if course.direction == "left" else -1
        return _waypoints(np.cumsum(entered) * turn * WAYPOINT_SPACING_M / course.radius_m)
    return _waypoints(_smoothest_headings(lanes_of(course, width_m), width_m, length_m))


def _waypoints(heading_rad: NDArray[np.float64]) -> Table[Waypoint]:
    path = Table(Waypoint, len(heading_rad))
    points = path.array
    points["cos_heading"], points["sin_heading"] = np.cos(heading_rad), np.sin(heading_rad)
    between_rad = (heading_rad[1:] + heading_rad[:-1]) / 2
    points["x_m"][1:] = np.cumsum(np.cos(between_rad)) * WAYPOINT_SPACING_M
    points["y_m"][1:] = np.cumsum(np.sin(between_rad)) * WAYPOINT_SPACING_M
    points["curvature_per_m"] = np.gradient(heading_rad, WAYPOINT_SPACING_M)
    return path


def _smoothest_headings(lanes: list[Lane], width_m: float, length_m: float) -> NDArray[np.float64]:
    """Least squares on curvature and its change, with y bounded wherever the body is beside a cone."""
    from scipy.interpolate import CubicSpline
    from scipy.optimize import lsq_linear
    from threadpoolctl import threadpool_limits

    step_m = 1.5
    x_m = np.arange(0, lanes[-1].to_x_m + RUN_OUT_M, step_m)
    low_m, high_m = np.full((2, len(x_m)), [[-50.0], [50.0]])
    for lane in lanes:
        beside = (x_m >= lane.from_x_m - length_m / 3) & (x_m <= lane.to_x_m + length_m / 3)
        inset_m = min(width_m / 2 + CLEARANCE_M, (lane.left_m - lane.right_m) / 2 - 1e-3)
        low_m[beside], high_m[beside] = lane.right_m + inset_m, lane.left_m - inset_m
    low_m[:3], high_m[:3] = -1e-6, 1e-6
    identity = np.eye(len(x_m))
    bending = np.vstack(
        [np.diff(identity, 2, axis=0), 2 * np.diff(identity, 3, axis=0), 10 * np.diff(identity[-3:], axis=0)]
    )
    with threadpool_limits(1):  # on a busy host, threads make these small matrices many times slower
        fit = lsq_linear(bending, np.zeros(len(bending)), (low_m, high_m), method="bvls")
    y_m = CubicSpline(x_m, fit.x)

    fine_m = np.arange(0, x_m[-1], WAYPOINT_SPACING_M)
    along_m = np.cumsum(np.hypot(1, y_m(fine_m, 1))) * WAYPOINT_SPACING_M - WAYPOINT_SPACING_M
    return np.interp(np.arange(0, along_m[-1], WAYPOINT_SPACING_M), along_m, np.arctan(y_m(fine_m, 1)))

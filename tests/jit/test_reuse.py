from hil.jit import Struct, Table
from hil.jit.reuse import PartCache


class Cell(Struct):
    value: float
    history: Table[float]


class Rack(Struct):
    count: int
    cells: Table[Cell]


def build(count):
    return Rack(
        count=count, cells=Table.of(Cell, [Cell(value=n, history=Table(float, 2)) for n in range(count)])
    )


def test_a_part_comes_back_as_new_until_its_arguments_change():
    cache = PartCache()
    rack = cache(build, 2)
    rack.count = rack.cells[1].value = rack.cells[1].history[0] = 9
    assert cache(build, 2) is rack
    assert (rack.count, rack.cells[1].value, rack.cells[1].history[0]) == (2, 1, 0)
    assert len(cache(build, 3).cells) == 3

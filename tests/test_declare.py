"""Blocks that are built from keywords."""

import pickle

import pyomo.environ as pyo
import pytest
from pyomo.core.base.block import BlockData

from pyomo_svm import DataError
from pyomo_svm.blocks.declare import KeywordBlock


class CapData(BlockData):
    def build(self, *, limit, extra=None):
        self.x = pyo.Var()
        if isinstance(limit, dict):
            raise DataError("limit must be a number.")
        self.cap = pyo.Constraint(expr=self.x <= limit)
        self.given = (extra,)

    def room(self):
        return pyo.value(self.cap.upper)


class Cap(KeywordBlock):
    """A variable with an upper limit."""

    _ComponentDataClass = CapData


class OtherCap(Cap):
    """The same block under another name."""


def test_a_scalar_block_is_both_classes():
    m = pyo.ConcreteModel()
    m.b = OtherCap(limit=3, doc="a cap")
    assert isinstance(m.b, OtherCap) and isinstance(m.b, CapData)
    assert (m.b.room(), m.b.doc, m.b.ctype, m.b.is_indexed()) == (3, "a cap", pyo.Block, False)


@pytest.mark.parametrize(
    ("indexes", "limit", "expected"),
    [
        ([["a", "b"]], 3, {"a": 3, "b": 3}),
        ([["a", "b"]], {"b": 2, "a": 1}, {"a": 1, "b": 2}),
        ([["a", "bc"]], lambda m, key: m.base + len(key), {"a": 11, "bc": 12}),
        ([[1, 2], [5]], lambda m, i, j: i * j, {(1, 5): 5, (2, 5): 10}),
        ([[1, 2], [5]], {(1, 5): 0, (2, 5): 1}, {(1, 5): 0, (2, 5): 1}),
        ([], lambda m: m.base, {None: 10}),
        ([[]], 3, {}),
    ],
)
def test_keywords_are_values_dicts_or_rules(indexes, limit, expected):
    m = pyo.ConcreteModel()
    m.base = pyo.Param(initialize=10)
    m.b = Cap(*indexes, limit=limit)
    assert {index: member.room() for index, member in m.b.items()} == expected


def test_other_dicts_and_pyomo_objects_are_passed_whole():
    m = pyo.ConcreteModel()
    m.y, m.z = pyo.Var([1, 2]), pyo.Var()
    for k, extra in enumerate([{"yes": 1, "no": 2}, {1: 0}, {1: 0, 2: 0, 3: 0}, m.y, m.z, m.z + 1, m.y[:]]):
        m.add_component(f"b{k}", block := Cap([1, 2], limit=0, extra=extra))
        assert block[1].given[0] is extra


def test_abstract_models_build_each_instance_on_its_own_components():
    m = pyo.AbstractModel()
    m.I = pyo.Set()
    m.p = pyo.Param(m.I)
    m.y = pyo.Var()
    m.each = Cap(m.I, limit=lambda m, i: m.p[i])
    m.one = Cap(limit=lambda m: sum(m.p.values()), extra=m.y)
    for p in {1: 4, 2: 5}, {7: 1}:
        instance = m.create_instance({None: {"I": {None: list(p)}, "p": p}})
        assert {i: member.room() for i, member in instance.each.items()} == p
        assert instance.one.room() == sum(p.values())
        assert instance.one.given[0] is instance.y


@pytest.mark.parametrize("copy", [pyo.ConcreteModel.clone, lambda m: pickle.loads(pickle.dumps(m))])
def test_blocks_made_with_lambdas_clone_and_pickle(copy):
    """Pyomo/pyomo 2455 and 2008: custom blocks did not clone."""
    m = pyo.ConcreteModel()
    m.one = OtherCap(limit=lambda m: 3)
    m.each = Cap([1, 2], limit=lambda m, i: i)
    twin = copy(m)
    assert (type(twin.one), type(twin.each)) == (type(m.one), type(m.each))
    assert (twin.one.room(), twin.each[2].room()) == (3, 2)
    assert twin.each[2].cap.body is twin.each[2].x is not m.each[2].x


def test_wrong_keywords_are_named():
    with pytest.raises(DataError, match=r"Cap has no keyword limt\. It takes limit, extra"):
        Cap(limt=1)
    with pytest.raises(DataError, match=r"Cap needs limit=.*index sets"):
        Cap([1.0, 2.0])


@pytest.mark.parametrize("indexes", [[], [[1, 2]]])
@pytest.mark.parametrize(("bad", "error"), [(dict, DataError), (lambda: 1 / 0, ZeroDivisionError)])
def test_a_failed_build_leaves_no_trace_and_can_be_repeated(indexes, bad, error, caplog):
    m = pyo.ConcreteModel()
    source = [bad]
    block = Cap(*indexes, limit=lambda m, i=2: source[0]() if i == 2 else 1)
    with pytest.raises(error):
        m.b = block
    assert not list(m.component_objects()) and not hasattr(m, "b")
    source[0] = lambda: 1
    m.b = block
    assert [member.room() for member in m.b.values()] == [1] * len(m.b)
    assert not caplog.records


def test_pyomo_still_logs_the_failures_of_other_components(caplog):
    m = pyo.ConcreteModel()
    with pytest.raises(DataError):
        m.b = Cap(limit={})
    with pytest.raises(ZeroDivisionError):
        m.row = pyo.Constraint(rule=lambda m: 1 / 0)
    assert "Constructing component 'row'" in caplog.text


def test_an_error_names_the_member_and_a_dict_that_misses_an_index():
    m = pyo.ConcreteModel()
    with pytest.raises(DataError, match=r"(?s)b\[north\]: limit must.*limit was passed whole"):
        m.b = Cap(["north", "south"], limit={"north": 1})


def test_no_member_is_ever_empty():
    m = pyo.ConcreteModel()
    m.I = pyo.Set(initialize=[1])
    m.b = Cap(m.I, limit=1)
    m.I.add(2)
    with pytest.raises(KeyError, match="built without the index 2"):
        m.b[2]
    with pytest.raises(DataError, match="must be finite"):
        m.c = Cap(pyo.Any, limit=1)

"""Embedded classes against `predict`, for every formulation and solver."""

import itertools
from typing import NamedTuple

import numpy as np
import pyomo.environ as pyo
import pytest
from pyomo.gdp import Disjunct, Disjunction
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC

from pyomo_svm import Classifier, Predictor, solve


class Setup(NamedTuple):
    quadratic: bool
    formulation: str
    solver: str
    require: bool


class Units(NamedTuple):
    """The data lie within 2.5 spreads of the origin, and the bounds at `bound` spreads."""

    spread: tuple = (1, 1, 1)
    origin: tuple = (0, 0, 0)
    bound: float = 3
    score: float = 1


def case(setup):
    marks = [pytest.mark.ipopt] * (setup.solver == "ipopt")
    words = (
        "quadratic" if setup.quadratic else "linear",
        *setup[1:3],
        "require" if setup.require else "is_class",
    )
    return pytest.param(setup, marks=marks, id="-".join(words))


SETUPS = [
    Setup(quadratic, formulation, solver, require)
    for quadratic, formulation, solver in [
        (False, "milp", "highs"),
        (False, "exact", "scip_direct"),
        (False, "exact", "ipopt"),
        (True, "milp", "highs"),
        (True, "exact", "scip_direct"),
        (True, "exact", "ipopt"),
    ]
    for require in (True, False)
    if require or solver != "ipopt"
]
every_setup = pytest.mark.parametrize("setup", [case(setup) for setup in SETUPS])
UNITS = [
    Units(),
    Units(spread=(3e5, 3e5, 3e5)),
    Units(spread=(1e-4, 1e5, 1)),
    Units(spread=(3e6, 1, 1), origin=(1.7e9, 100, 0)),
    Units(score=1e-8),
    Units(score=1e9),
]
DISC = Classifier(-2 * np.eye(2), [0, 0], 1, ("outside", "inside"))


def solved(m, solver, **options):
    """Solve, and say whether the model is feasible."""
    results = pyo.SolverFactory(solver).solve(m, load_solutions=False, options=options)
    if results.solver.termination_condition == "infeasible":
        return False
    pyo.assert_optimal_termination(results)
    m.solutions.load_from(results)
    return True


def draw(seed, quadratic, units=UNITS[0], classes=2):
    """Return a random classifier, and points of at least two classes that are well clear of its surface."""
    rng = np.random.default_rng(seed)
    spread, each = np.array(units.spread), (classes,) * (classes > 2)
    while True:
        W = units.score * rng.normal(size=(*each, 3, 3)) / np.outer(spread, spread) if quadratic else None
        b, c = units.score * rng.normal(size=(*each, 3)) / spread, units.score * rng.normal(size=each)
        classifier = Classifier.centred(W, b, c, units.origin, list("abc"[:classes]))
        X = units.origin + spread * rng.uniform(-2.5, 2.5, (100, 3))
        f = classifier.decision_function(X)
        X = X[(abs(f) if classes == 2 else np.diff(np.sort(f))[:, -1]) > 0.1 * units.score]
        if len(set(classifier.predict(X))) > 1:
            return classifier, X


def embedded(classifier, setup, label, units=UNITS[0], **keywords):
    m = pyo.ConcreteModel()
    reach = units.bound * np.array(units.spread)
    m.x = pyo.Var(range(3), bounds=lambda m, j: (units.origin[j] - reach[j], units.origin[j] + reach[j]))
    require = label if setup.require else None
    m.p = Predictor(
        classifier=classifier, inputs=m.x, formulation=setup.formulation, require=require, **keywords
    )
    return m


def point(m):
    return [[round(x.value) if x.is_integer() else x.value for x in m.x.values()]]


def scores(m):
    return np.array([pyo.value(score) for score in m.p.score.values()])


def named_class(m):
    (label,) = (label for label, z in m.p.is_class.items() if z.value > 0.5)
    return label


def check_at(x, classifier, setup, units=UNITS[0]):
    """The shared harness: with the inputs fixed, the model allows the predicted class and no other."""
    (label,), expected = classifier.predict([x]), classifier.decision_function([x]).ravel()
    other = next(rival for rival in classifier.classes if rival != label)
    for wanted, sense in (label, pyo.minimize), (label, pyo.maximize), (other, pyo.minimize):
        m = embedded(classifier, setup, wanted, units)
        # A row, since stock interfaces raise on a violated row that has only fixed Vars.
        m.at = pyo.Constraint(range(3), rule=lambda m, j: m.x[j] == x[j])
        # Pushing the score both ways shows that the rows pin it down.
        m.spare = pyo.Var(bounds=(0, 1))
        push = 0 if setup.require else next(iter(m.p.score.values())) / units.score
        m.objective = pyo.Objective(expr=m.spare + push, sense=sense)
        if wanted == label:
            assert solved(m, setup.solver)
            assert scores(m) == pytest.approx(expected, abs=m.p.error + 1e-6 * units.score)
            assert setup.require or named_class(m) == label
        else:
            if not setup.require:
                m.other = pyo.Constraint(expr=m.p.is_class[other] == 1)
            assert not solved(m, setup.solver)


def approach(m, start, units=UNITS[0]):
    """Minimise the l1 distance from a point, in spreads."""
    m.step = pyo.Var(range(len(start)), [-1, 1], bounds=(0, None))
    m.moves = pyo.ConstraintList()
    for j, x in m.x.items():
        m.moves.add(x == start[j] + units.spread[j] * (m.step[j, 1] - m.step[j, -1]))
    m.objective = pyo.Objective(expr=sum(m.step.values()))


def cross(seed, setup, units=UNITS[0], classes=2, **keywords):
    """Build the cheapest change from one class to another."""
    classifier, X = draw(seed, setup.quadratic, units, classes)
    labels = classifier.predict(X).tolist()
    wanted = next(label for label in labels if label != labels[0])
    m = embedded(classifier, setup, wanted, units, **keywords)
    if not setup.require:
        m.wanted = pyo.Constraint(expr=m.p.is_class[wanted] == 1)
    approach(m, X[0].tolist(), units)
    return m, classifier, wanted


@every_setup
@pytest.mark.parametrize("classes", [2, 3])
def test_fixed_inputs_give_the_score_and_the_class(setup, classes):
    for seed, units in list(enumerate(UNITS))[classes - 2 :: 2]:
        classifier, X = draw(seed, setup.quadratic, units, classes)
        check_at(X[0].tolist(), classifier, setup, units)


@pytest.mark.parametrize("setup", [case(SETUPS[i]) for i in (1, 6, 9)])
def test_scalers_and_coef0_reach_the_embedded_score(setup):
    """cog-imperial/OMLT 168 and 175: scaled and unscaled values were mixed up."""
    X = np.random.default_rng(0).uniform(-1, 3, (60, 3))
    y = X[:, 0] * X[:, 1] > X[:, 2]
    scalers = [StandardScaler(), StandardScaler(with_mean=False), StandardScaler(with_std=False)]
    scalers += [MinMaxScaler((-1, 2)), MaxAbsScaler(), RobustScaler()]
    for scaler, coef0 in zip(scalers, itertools.cycle([0, 1, -0.5]), strict=False):
        pipeline = make_pipeline(scaler, SVC(kernel="poly", degree=1 + setup.quadratic, coef0=coef0)).fit(
            X, y
        )
        classifier, f = Classifier.from_sklearn(pipeline), pipeline.decision_function(X)
        assert classifier.decision_function(X) == pytest.approx(f)
        check_at(X[abs(f).argmax()].tolist(), classifier, setup)


@every_setup
def test_optimising_onto_the_boundary_never_changes_the_class(setup):
    """Gurobi/gurobi-machinelearning 496, coin-or/Ipopt 312: tolerances changed the class. 200 runs in all."""
    wide = [Units(bound=1e6)] * (not setup.quadratic or (setup.require and setup.formulation == "exact"))
    for run, units in zip(range(20), itertools.cycle(UNITS + wide), strict=False):
        seed = 20 * SETUPS.index(setup) + run
        m, classifier, wanted = cross(seed, setup, units, classes=3 if run % 10 == 4 else 2)
        assert solved(m, setup.solver), seed
        assert classifier.predict(point(m)).tolist() == [wanted], seed
        f = classifier.decision_function(point(m))[0]
        lead = abs(f) if f.ndim == 0 else np.diff(np.sort(f))[-1]
        assert lead <= m.p.margin + m.p.error + 1e-4 * units.score, seed


@every_setup
@pytest.mark.parametrize("seed", [0, 2, 5])
def test_solve_finds_the_class_and_the_optimum_of_the_stock_solver(setup, seed):
    stock, *_ = cross(seed, setup, UNITS[seed])
    m, classifier, wanted = cross(seed, setup, UNITS[seed])
    report = solve(m, setup.solver, time_limit=60)
    assert classifier.predict(point(m)).tolist() == [wanted]
    assert scores(m) == pytest.approx(
        classifier.decision_function(point(m)), abs=m.p.error + 1e-6 * UNITS[seed].score
    )
    concave = np.linalg.eigvalsh(classifier.W if wanted == "b" else -classifier.W).max() <= 0
    assert report.local == (setup.solver == "ipopt" and not concave)
    if not report.local:
        assert solved(stock, setup.solver)
        assert m.objective() == pytest.approx(stock.objective(), rel=2e-4)


@pytest.mark.parametrize("solver", ["highs", "scip_direct"])
@pytest.mark.parametrize("gap", [1e-7, 1e-3, 0.5, 1.9])
@pytest.mark.parametrize("side", [1, -1])
def test_a_nearly_integral_binary_cannot_buy_the_wrong_class(solver, gap, side):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2), bounds=(-1e6, 1e6))
    m.p = Predictor(classifier=Classifier(None, [1, 1], 0, (-1, 1)), inputs=m.x)
    m.wrong_side = pyo.Constraint(expr=side * (m.x[0] + m.x[1]) <= -gap)
    m.objective = pyo.Objective(expr=m.p.is_class[side], sense=pyo.maximize)
    assert solved(m, solver, **({"presolve": "off"} if solver == "highs" else {"presolving/maxrounds": 0}))
    assert named_class(m) == -side


@pytest.mark.parametrize("presolve", ["on", "off"])
@pytest.mark.parametrize(("quadratic", "bound"), [(False, 3), (False, 1e6), (True, 3), (True, 1e6)])
def test_every_corner_of_the_box_stays_feasible(quadratic, bound, presolve):
    """ERGO-Code/HiGHS 3296: a big-M model was called infeasible."""
    classifier, _ = draw(0, quadratic)
    m = embedded(classifier, Setup(quadratic, "milp", "highs", False), None, Units(bound=bound))
    m.objective = pyo.Objective(expr=m.p.is_class["a"])
    for corner in itertools.product([-bound, bound], repeat=3):
        for x, value in zip(m.x.values(), corner, strict=True):
            x.fix(value)
        assert solved(m, "highs", presolve=presolve)
        assert [named_class(m)] == classifier.predict([corner]).tolist()


@pytest.mark.parametrize("require", [True, False])
@pytest.mark.parametrize(("seed", "error"), [(0, None), (5, None), (2, 0.05), (3, 1e-3)])
def test_the_milp_is_within_its_error_of_the_global_optimum(seed, error, require):
    m, classifier, _ = cross(seed, Setup(True, "milp", "highs", require), error=error)
    assert np.prod(np.linalg.eigvalsh(classifier.W)[[0, -1]]) < 0
    assert 0 < m.p.error <= (error or 0.01)
    assert solved(m, "highs", mip_rel_gap=0)
    optima = []
    for margin in m.p.margin, m.p.margin + m.p.error:
        exact, *_ = cross(seed, Setup(True, "exact", "scip_direct", True), margin=margin)
        assert solved(exact, "scip_direct")
        optima.append(exact.objective())
    assert optima[0] - 1e-5 <= m.objective() <= optima[1] + 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_products_with_two_valued_inputs_are_exact(seed):
    rng = np.random.default_rng(seed)
    W = rng.normal(size=(4, 4))
    W[3, 3] = 0
    classifier = Classifier.centred(W, rng.normal(size=4), 0, [0.3, 0.5, 4.2, 1], (0, 1))
    box = [(0, 1), (0, 1), (4, 5), (-2, 3)]
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(4), bounds=dict(enumerate(box)), domain=pyo.Integers)
    m.x[3].domain = pyo.Reals
    m.p = Predictor(classifier=classifier, inputs=m.x, formulation="milp", indicators=False)
    m.objective = pyo.Objective(expr=m.p.score)
    corners = classifier.decision_function(list(itertools.product(*box)))
    for m.objective.sense, best in (pyo.minimize, corners.min()), (pyo.maximize, corners.max()):
        assert solved(m, "highs", mip_rel_gap=0)
        assert m.objective() == pytest.approx(best) == classifier.decision_function(point(m))[0]
    assert m.p.error == 0


@pytest.mark.parametrize(
    ("formulation", "solver"), [("milp", "highs"), pytest.param("exact", "ipopt", marks=pytest.mark.ipopt)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_convex_region_needs_no_binaries_and_has_a_shadow_price(formulation, solver, sign):
    disc = Classifier(sign * DISC.W, [0, 0], sign, DISC.classes[::sign])
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2), bounds=(-2, 2))
    m.p = Predictor(classifier=disc, inputs=m.x, require="inside", formulation=formulation, margin=0.19)
    m.objective = pyo.Objective(expr=3 * m.x[0] + 4 * m.x[1], sense=pyo.maximize)
    m.dual = pyo.Suffix(direction=pyo.Suffix.IMPORT)
    assert all(var.is_continuous() for var in m.component_data_objects(pyo.Var))
    pyo.SolverFactory(solver).solve(m)
    # The optimum is 5 √(1 − margin). The chords' slopes are within 1/16 of the parabola's.
    assert 5 * np.sqrt(0.81 - m.p.error) - 1e-6 <= m.objective() <= 4.5 + 1e-6
    assert m.dual[m.p.requirement] == pytest.approx(-2.5 / 0.9, rel=1e-6 if solver == "ipopt" else 1 / 16)


@pytest.mark.ipopt
@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize(("W", "optimum"), [([[2, 0], [0, 8]], 0.25), ([[0, 1], [1, 0]], 2)])
def test_ipopt_starts_away_from_a_vanishing_gradient(W, optimum, start):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2), initialize=start)
    m.p = Predictor(classifier=Classifier(W, [0, 0], -1, (0, 1)), inputs=m.x, require=1)
    m.objective = pyo.Objective(expr=m.x[0] ** 2 + m.x[1] ** 2)
    assert solved(m, "ipopt")
    assert m.objective() == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("setup", [case(setup) for setup in SETUPS if setup.solver != "scip_direct"])
def test_a_minute_of_timestamps_keeps_its_digits(setup):
    units = Units(spread=(10, 1, 1), origin=(1.7e9, 0, 0))
    m, classifier, wanted = cross(0, setup, units)
    near_zero, *_ = cross(0, setup, units._replace(origin=(0, 0, 0)), margin=m.p.margin)
    assert solved(m, setup.solver) and solved(near_zero, setup.solver)
    assert classifier.predict(point(m)).tolist() == [wanted]
    assert m.objective() == pytest.approx(near_zero.objective(), abs=1e-4)


@pytest.mark.parametrize(("domain", "best"), [("box", 9), ("hull", 4)])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_domain_confines_the_point_and_supplies_its_bounds(domain, best, scale):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2))
    classifier = Classifier(np.array([[0, 1], [1, 0]]) / scale**2, [0, 0], -2, (0, 1))
    data = scale * np.array([[1, 1], [3, 1], [1, 3], [1, 1]])
    m.p = Predictor(classifier=classifier, inputs=m.x, formulation="milp", domain=domain, data=data)
    m.objective = pyo.Objective(expr=m.p.score + 2, sense=pyo.maximize)
    assert solved(m, "highs", mip_rel_gap=0)
    assert m.objective() == pytest.approx(best, abs=m.p.error)
    assert named_class(m) == 1 and m.x[0].bounds == (None, None)


@pytest.mark.parametrize("transformation", ["gdp.bigm", "gdp.hull"])
@pytest.mark.parametrize(("formulation", "solver"), [("milp", "highs"), ("exact", "scip_direct")])
@pytest.mark.parametrize(("fee", "best"), [(0.5, 0.5), (5, 2)])
def test_in_a_disjunct_the_class_binds_only_when_chosen(transformation, formulation, solver, fee, best):
    m = pyo.ConcreteModel()
    m.x = pyo.Var(range(2), bounds=(-4, 4))
    m.comply, m.pay = Disjunct(), Disjunct()
    m.comply.p = Predictor(classifier=DISC, inputs=m.x, require="inside", formulation=formulation)
    m.choice = Disjunction(expr=[m.comply, m.pay])
    m.most = pyo.Constraint(expr=m.x[0] <= 3)
    m.objective = pyo.Objective(expr=3 - m.x[0] + fee * m.pay.binary_indicator_var)
    pyo.TransformationFactory(transformation).apply_to(m)
    assert solved(m, solver)
    assert m.objective() == pytest.approx(best, abs=0.01)
    assert DISC.predict(point(m)).tolist() == ["inside" if fee > 2 else "outside"]


@every_setup
def test_scale_model_keeps_the_optimum(setup):
    m, classifier, wanted = cross(4, setup)
    m.scaling_factor = pyo.Suffix(direction=pyo.Suffix.EXPORT)
    m.scaling_factor[m.x], m.scaling_factor[m.objective] = 10, 2
    scaler = pyo.TransformationFactory("core.scale_model")
    scaled = scaler.create_using(m)
    assert solved(m, setup.solver) and solved(scaled, setup.solver)
    optimum = m.objective()
    scaler.propagate_solution(scaled, m)
    assert m.objective() == pytest.approx(optimum, rel=2e-4)
    assert classifier.predict(point(m)).tolist() == [wanted]


@pytest.mark.parametrize("solver", ["highs", "scip_direct"])
@pytest.mark.parametrize("x", [[0, 0], [1, 0], [1 - 1e-12, 0], [3, 3]])
def test_constant_inputs_are_classified_even_on_the_surface(solver, x):
    for require in None, *DISC.classes:
        m = pyo.ConcreteModel()
        m.p = Predictor(classifier=DISC, inputs=x, require=require)
        m.spare = pyo.Var(bounds=(0, 1))
        m.objective = pyo.Objective(expr=m.spare)
        assert solved(m, solver) == (require in (None, *DISC.predict([x])))
        assert require or [named_class(m)] == DISC.predict([x]).tolist()
        assert scores(m) == pytest.approx(DISC.decision_function([x]))


@pytest.mark.ipopt
def test_the_exact_form_follows_later_changes_to_the_model():
    m = pyo.ConcreteModel()
    m.x, m.y = pyo.Var(bounds=(0, 0.5)), pyo.Var()
    m.shift = pyo.Param(initialize=0, mutable=True)
    m.y.fix(0)
    m.p = Predictor(classifier=DISC, inputs=[m.x + m.shift, m.y], require="inside")
    m.objective = pyo.Objective(expr=m.x, sense=pyo.maximize)
    m.x.setub(10)
    m.y.fix(0.6)
    m.shift = -2
    assert solved(m, "ipopt")
    assert m.x.value == pytest.approx(2.8, abs=1e-4)

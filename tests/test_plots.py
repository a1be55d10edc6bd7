"""What the pictures draw, read back from their artists."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull
from support import overlapping, separable, train

import pyomo_svm as svm
from pyomo_svm import plots


@pytest.fixture
def ax():
    return Figure().subplots()


def curves(ax):
    """The points of each contour line, by its level."""
    lines = [each for each in ax.collections if isinstance(each, ContourSet) and not each.filled]
    return {float(each.levels[0]): np.concatenate(each.allsegs[0]) for each in lines}


def test_a_slice_shows_the_surface_its_margins_and_its_support_vectors(ax):
    X, y = overlapping()
    fit = train("SQSSVM", X, y, mu=200)
    assert plots.surface(fit, features=(2, 0), at={1: 0.3}, ax=ax) is ax
    assert set(curves(ax)) == {-1, 0, 1}
    for level, (across, up) in ((level, points.T) for level, points in curves(ax).items()):
        scores = fit.classifier.decision_function(np.column_stack((up, 0.3 + 0 * up, across)))
        np.testing.assert_allclose(scores, level, atol=1e-3)
    rings = ax.collections[-1]
    np.testing.assert_array_equal(rings.get_offsets(), X[fit.alpha > 0][:, [2, 0]])
    assert np.corrcoef(rings.get_sizes(), fit.alpha[fit.alpha > 0])[0, 1] == pytest.approx(1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x0")


@pytest.mark.parametrize(("name", "parameters"), [("LPSVM", {}), ("RobustLPSVM", {"radius": 0.2})])
def test_hard_margins_pass_through_the_nearest_samples(name, parameters, ax):
    X, y = separable(n=2)
    fit = train(name, X, y, **parameters)
    scores = fit.classifier.decision_function(X)
    assert sorted(curves(plots.surface(fit, ax=ax))) == pytest.approx(
        [scores[y < 0].max(), 0, scores[y > 0].min()]
    )


def test_one_feature_gives_the_graph(ax):
    x, f = plots.surface(train("QSSVM", [[-2], [0], [2]], [1, 0, 1]), ax=ax).lines[0].get_data()
    np.testing.assert_allclose(f, x**2 / 2 - 1, atol=1e-8)


def test_a_classifier_is_drawn_over_given_samples(ax):
    disc = svm.Classifier([[-2, 0], [0, -2]], [0, 0], 1, ("out", "in"))
    plots.surface(disc, [[0, 0], [2, 2], [-2, -2]], ["in", "out", "out"], ax=ax)
    assert list(curves(ax)) == [0]
    np.testing.assert_allclose(np.linalg.norm(curves(ax)[0], axis=1), 1, atol=1e-3)


def test_only_exact_zeros_are_blank(ax):
    W = np.array([[1, 1e-12, 0], [1e-12, 0, 0], [0, 0, -2]])
    np.testing.assert_array_equal(plots.pattern(W, ax=ax).images[0].get_array().mask, W == 0)
    assert "3 of 6" in ax.get_title()


def test_paths_follow_the_parameter_that_varies(ax):
    X, y = overlapping()
    fits = svm.path(X, y, lam=[30, 0, 3], mu=60)
    drawn = {tuple(line.get_ydata()) for line in plots.path(fits, ax=ax).lines}
    assert drawn == set(zip(fits[1].w, fits[2].w, fits[0].w, strict=True))
    assert ax.lines[0].get_xdata().tolist() == [0, 3, 30] and ax.get_xlabel() == "λ"
    assert plots.path(svm.path(X, y, mu=[1, 10]), "alpha", ax=Figure().subplots()).get_xlabel() == "μ"
    grid = svm.path(X, y, lam=[1, 10], mu=[20, 60])
    lines = plots.path(grid, "cost", ax=Figure().subplots()).lines
    assert [line.get_ydata().tolist() for line in lines] == [[grid[k].cost, grid[k + 2].cost] for k in (0, 1)]
    with pytest.raises(svm.DataError, match="Both lam and mu vary"):
        plots.path(grid)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LPSVM", {}),
        ("LPSVM", {"nu": {1: 0.3, -1: 0.6}}),
        ("LPSVMDual", {"C": 0.1}),
        ("RobustLPSVM", {"nu": 0.5, "radius": 0.3}),
        ("SOCPSVM", {"eta": {1: 0.3, -1: 0.6}}),
        ("SOCPSVMDual", {"eta": 0.5, "norm": 1}),
    ],
)
def test_the_closest_points_lie_on_the_outlines_that_face_each_other(name, parameters, ax):
    fit = train(name, *separable(n=2), **parameters)
    plots.closest_points(fit, ax=ax)
    for patch, point, sign in zip(ax.patches, fit.closest_points, (1, -1), strict=True):
        outline, normal = patch.get_xy(), sign * fit.w / np.linalg.norm(fit.w)
        assert (ConvexHull(outline).equations @ np.append(point, 1)).max() == pytest.approx(0, abs=1e-3)
        assert (outline @ normal).min() == pytest.approx(point @ normal, abs=1e-3)


def test_names_are_not_typeset():
    X, y = separable(n=2)
    X, y = pd.DataFrame(X, columns=[r"$\bad{$", "_b"]), np.where(y > 0, r"$\worse{$", "_no")
    fits, axes = svm.path(X, y, lam=[0, 1], mu=30), Figure().subplots(1, 4)
    plots.surface(fits[0], ax=axes[0])
    plots.pattern(fits[0], ax=axes[1])
    plots.path(fits, ax=axes[2])
    plots.closest_points(train("LPSVM", X, y), ax=axes[3])
    axes[0].figure.draw_without_rendering()
    assert {r"$\worse{$", "_no"} <= {text.get_text() for text in axes[0].get_legend().get_texts()}


def test_bad_requests_name_their_cause(ax):
    fit = train("SQSSVM", *overlapping(), mu=60)
    for call, cause in [
        (lambda: plots.surface(fit, features=(0, "age")), "'age' is not one of the features"),
        (lambda: plots.surface(fit, features=(0, 0)), "two different"),
        (lambda: plots.surface(fit.classifier), "X and y"),
        (lambda: plots.surface(fit, [[0, 0, 0]], ["maybe"]), "one of the labels"),
        (lambda: plots.pattern(np.ones((2, 3))), "square"),
        (lambda: plots.path([fit]), "two or more"),
        (lambda: plots.path([fit], "beta"), "show must be"),
        (lambda: plots.closest_points(fit), "LP-SVM or cone"),
    ]:
        with pytest.raises(svm.DataError, match=cause):
            call()
    with pytest.raises(svm.NoMarginError):
        plots.surface(train("LPSVM", [[0], [1], [2]], [0, 1, 0]), ax=ax)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special

from latentzoo.inference.backends.log_gamma import free_coordinates, log_gammas


@given(st.floats(-4, 6), st.floats(1e-3, 1e3))
def test_free_coordinates_invert_the_map(free, concentration):
    x, _ = log_gammas(np, free, concentration)
    assert free_coordinates(np, x, concentration) == pytest.approx(free, abs=1e-8)


@pytest.mark.parametrize("concentration", [0.01, 0.5, 30])
def test_the_density_is_that_of_a_log_gamma_variable(concentration):
    free = np.linspace(-8, 12, 200_001)
    x, log_density = log_gammas(np, free, concentration)
    density = np.exp(log_density - special.gammaln(concentration))
    assert integrate.trapezoid(density, free) == pytest.approx(1)
    assert integrate.trapezoid(density * x, free) == pytest.approx(special.digamma(concentration))

import subprocess
import sys

import jax
import numpy as np

from latentzoo.kernels.callbacks import numpy_callback

# JAX_PLATFORMS=cuda leaves JAX no platform named "cpu". Here a CPU under another name stands in.
WITHOUT_A_CPU = """
import jax, numpy as np, pytest
from jax._src import xla_bridge
xla_bridge.register_backend_factory("other", xla_bridge.make_cpu_client)
jax.config.update("jax_platforms", "other")
from latentzoo.kernels.callbacks import numpy_callback
from latentzoo.kernels.xla import Compiled

with pytest.raises(RuntimeError):
    jax.devices("cpu")
kernel, shape = Compiled(lambda x: x + 1), jax.ShapeDtypeStruct((2,), np.float32)
call = jax.jit(lambda x: numpy_callback(lambda y: np.asarray(kernel(y)), shape, x))
print(call(np.float32([1, 2])))
"""


def test_a_callback_runs_a_kernel_where_jax_has_no_cpu_platform():
    done = subprocess.run([sys.executable, "-c", WITHOUT_A_CPU], capture_output=True, text=True)
    assert done.stdout == "[2. 3.]\n", done.stderr[-2000:]


def test_a_callback_takes_and_gives_trees_in_batches():
    def function(parts, scale):
        return {"sum": np.asarray(parts[0].sum() * scale), "none": parts[1]}

    shapes = {"sum": jax.ShapeDtypeStruct((), np.float32), "none": None}
    rows = np.float32([[1, 2], [3, 4]])

    def call(row):
        return numpy_callback(function, shapes, (row, None), np.float32(2))["sum"]

    assert call(rows[0]) == 6
    assert jax.jit(jax.vmap(call))(rows).tolist() == [6, 14]

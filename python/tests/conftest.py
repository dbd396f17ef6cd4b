import os

import pytest
from hypothesis import HealthCheck, settings

# JAX would take most of a GPU that the other tests need too.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    max_examples=int(os.environ.get("SHEAF_TEST_EXAMPLES", 40)),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def gpu():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available() and os.environ.get("SHEAF_REQUIRE_CUDA") != "1":
        pytest.skip("there is no GPU")
    return "cuda"


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"

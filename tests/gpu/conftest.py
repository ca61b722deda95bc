import functools

import pytest
from pool_runs import PoolRun


@pytest.fixture(scope="session")
def pool_run(tmp_path_factory):
    """The run of the job of that name, made when it is first asked for."""
    return functools.cache(lambda name: PoolRun(tmp_path_factory.mktemp(name), name))

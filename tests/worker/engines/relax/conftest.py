import pytest
from worker.engines.relax.kit import mobile_net


@pytest.fixture(scope="session")
def mobile(tmp_path_factory):
    return mobile_net(tmp_path_factory.mktemp("mobile"))

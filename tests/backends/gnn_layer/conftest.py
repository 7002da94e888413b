import pytest


@pytest.fixture(scope="session")
def geometric_nn():
    """PyTorch Geometric's layers, as an external reference."""
    if not hasattr(pytest.importorskip("torch").jit, "script"):
        pytest.skip("PyTorch Geometric 2.8 requires torch.jit.script, which PyTorch 2.16 removed")
    return pytest.importorskip("torch_geometric.nn")

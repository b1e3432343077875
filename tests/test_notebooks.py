from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
AFRESH = "import gc\ngc.set_threshold(100_000, 50, 100)\n%reset -f"


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all notebooks, which so share TensorFlow's start and its graphs, but no names."""
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / "docs").symlink_to(ROOT / "docs")
    (checkout / "notebooks").mkdir()
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=str(checkout / "notebooks"))
    yield manager
    run_sync(manager.shutdown_kernel)()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_with_plots_and_players(kernel, path):
    notebook = nbformat.read(path, as_version=4)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(AFRESH))
    client = NotebookClient(notebook, kernel, timeout=300)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    shown = [out.get("data", {}) for cell in notebook.cells for out in cell.get("outputs", [])]
    assert sum("image/png" in data for data in shown) >= 2
    assert any("<audio" in data.get("text/html", "") for data in shown)

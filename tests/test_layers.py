import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import modelcomp as mc

PACKAGE = Path(mc.__file__).parent
LAYERS = [
    {"core"},
    {"regression"},
    {"shapes"},
    {"mixtures"},
    {"comparison"},
    {"io", "data"},
    {"report"},
    {"experiments"},
    {"cli"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
# The first layer that may use each library.
LIBRARIES = {"matplotlib": DEPTH["report"], "hydra": DEPTH["cli"], "omegaconf": DEPTH["cli"]}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", sorted(DEPTH))
def test_a_layer_imports_only_from_those_above_it(layer):
    files = list((PACKAGE / layer).rglob("*.py"))
    assert files
    for file in files:
        for name in imports(file):
            library, part, *_ = f"{name}.".split(".")
            depth = DEPTH.get(part, 0) if library == "modelcomp" else LIBRARIES.get(library, 0)
            assert depth <= DEPTH[layer], f"{file} imports {name}"


def test_oracles_import_nothing_from_the_package():
    files = list(Path(__file__).parent.rglob("*oracle*.py"))
    assert files
    assert not [name for file in files for name in imports(file) if name.startswith("modelcomp")]


def test_the_library_loads_no_heavy_dependency():
    code = "import sys, modelcomp as m; m.compare, m.Regression, m.shapes; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "xarray" in loaded.stdout.split()
    assert not {"arviz", "matplotlib", "hydra", "sklearn"} & set(loaded.stdout.split())


@pytest.mark.parametrize("name", mc.__all__)
def test_every_public_name_has_a_docstring_and_is_in_the_manual(name):
    manual = "".join(
        page.read_text("utf-8") for page in Path(__file__).parents[1].glob("docs/*.md")
    )
    assert getattr(mc, name).__doc__
    assert re.search(rf"\b{name}\b", manual)

"""A fingerprint of the code that a module can run, so that a code change invalidates cached results."""

import ast
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import grimp

from plyscope.core.io.hashing import hash_json


@cache
def compute_code_fingerprint(module: str, package: str = "plyscope") -> str:
    """Hash a module, the modules of its package that it imports directly or indirectly, and torch's version.

    Comments, docstrings and formatting do not affect the fingerprint. An import of a subpackage that
    loads its exports lazily, from an ``__init__.pyi`` stub, counts as an import of all its modules.

    Parameters
    ----------
    module
        The module's full name.
    package
        The top-level package whose modules are included.

    Returns
    -------
    str
        The hexadecimal SHA-256 digest.
    """
    graph = grimp.build_graph(package, cache_dir=None)
    paths = {name: _find_source_file(name, package) for name in graph.modules}
    for name, path in paths.items():
        if path.with_suffix(".pyi").is_file():
            for descendant in graph.find_descendants(name):
                graph.add_import(importer=name, imported=descendant)
    names = {module, *graph.find_upstream_modules(module)} if module in paths else set()
    syntax_trees = {name: _dump_syntax_tree(paths[name]) for name in names}
    return hash_json([syntax_trees, version("torch").partition("+")[0]])


def _find_source_file(module: str, package: str) -> Path:
    """Locate a module without importing it or its parent subpackages."""
    spec = find_spec(package)
    assert spec is not None and spec.origin is not None
    path = Path(spec.origin).parent.joinpath(*module.split(".")[1:])
    return path.with_suffix(".py") if path.with_suffix(".py").is_file() else path / "__init__.py"


def _dump_syntax_tree(path: Path) -> str:
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return ast.dump(tree)

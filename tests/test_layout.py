"""The rules of the layout that the import linter cannot hold."""

import ast
from collections import Counter
from graphlib import TopologicalSorter

import grimp
from support.files import ROOT

SOURCE = ROOT / "src" / "assay"
TREES = {path: ast.parse(path.read_bytes()) for path in SOURCE.rglob("*.py") if "migrations" not in path.parts}


def public(*kinds):
    found = ((path, node) for path, tree in TREES.items() for node in tree.body if isinstance(node, kinds))
    return [(path, node) for path, node in found if not node.name.startswith("_")]


def test_the_architecture_page_names_each_of_at_most_sixteen_packages():
    packages = [path.parent.name for path in SOURCE.glob("*/__init__.py")]
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert len(packages) <= 16
    assert [name for name in packages if f"`{name}`" not in page] == []


def test_no_two_public_classes_share_a_name():
    names = Counter(node.name for _, node in public(ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_public_function_has_a_docstring():
    functions = public(ast.FunctionDef, ast.AsyncFunctionDef)
    assert [f"{path.name}:{node.name}" for path, node in functions if not ast.get_docstring(node)] == []


def test_only_the_store_speaks_sql_and_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("assay", include_external_packages=True, cache_dir=None)
    speakers = graph.find_modules_that_directly_import("sqlalchemy")
    assert [name for name in speakers if not name.startswith("assay.store")] == []
    TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()

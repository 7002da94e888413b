"""A failed import is `unavailable` only if installing a declared dependency would repair it."""

from count_min_plugins import make_plugin, make_suite

STATEMENTS = {
    "own_module": ("import own_module._kernels", "error"),
    "required_own_module": ("algorace.require('required_own_module._kernels')", "error"),
    "private": ("import company_internal", "error"),
    "declared": ("import declared_dependency", "unavailable"),
}


def test_only_a_declared_dependency_is_unavailable(project):
    for name, (statement, _) in STATEMENTS.items():
        project.write(f"site/{name}/__init__.py", make_plugin(top=statement))
        metadata = f"Name: {name}\nVersion: 1\nRequires-Dist: declared-dependency>=2\n"
        project.write(f"site/{name}-1.dist-info/METADATA", metadata)
        project.write(f"site/{name}-1.dist-info/entry_points.txt", f"[algorace]\n{name} = {name}\n")
    entries = ["cython", *(f"{{name: {name}, optional: true}}" for name in STATEMENTS)]
    done = project.race(make_suite(entries, plugins=[]), env={"PYTHONPATH": "site"})
    assert done.returncode == 1
    rows = project.results.set_index("backend").drop("cython")
    assert rows.status.to_dict() == {name: status for name, (_, status) in STATEMENTS.items()}
    assert rows.index[rows.message.str.contains("pip install")].tolist() == ["declared"]
    assert "Traceback" in (project.out / "report.html").read_text()

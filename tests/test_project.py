"""The package as a whole: its imports, its manual and its installation."""

import ast
import os
import re
import shutil
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import shaderlearn as sl
from tests.support.helpers import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# A module may import only those before it.
ORDER = """
    errors forks memory checks counting library extras files notebook plots datasets
    io formulas layers compiler gpu data plans inference training formats export model
    tables window fields filters estimators __init__ cli __main__
""".split()  # noqa: SIM905


MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "shaderlearn").rglob("*.py")
}


def iterate_imports(module):
    """The absolute names of the modules that `module` imports at run time, in functions too."""
    path = MODULES[module]
    package = ".".join(path.parent.relative_to(ROOT).parts)
    pending = [ast.parse(path.read_text())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            continue
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            submodules = (f"{source}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else source for name in submodules)


def get_subpackage(module):
    """The entry of ORDER that contains `module`."""
    return MODULES[module].relative_to(ROOT).parts[1].removesuffix(".py")


def test_imports_go_one_way():
    for module in MODULES:
        subpackage = get_subpackage(module)
        for name in iterate_imports(module):
            message = f"{module} imports {name}"
            if name in MODULES:
                assert ORDER.index(get_subpackage(name)) <= ORDER.index(subpackage), message
            else:
                library = name.partition(".")[0]
                assert library != "shaderlearn", message
                assert library != "moderngl" or subpackage == "gpu", message


def test_modules_have_no_import_cycle():
    graph = {module: MODULES.keys() & iterate_imports(module) for module in MODULES}
    # static_order raises a CycleError that lists the modules of any cycle.
    assert set(TopologicalSorter(graph).static_order()) == MODULES.keys()


def test_importing_opens_no_context_and_loads_nothing_heavy():
    script = (
        "import sys, shaderlearn.cli\nfrom shaderlearn import *\n"
        "print(len(shaderlearn.gpu.device._devices), *sys.modules)"
    )
    devices, *modules = run_python("-c", script).stdout.split()
    heavy = {"glfw", "slimgui", "PIL", "jinja2", "tqdm", "sklearn", "pandas", "trimesh", "igl"}
    assert (devices, heavy & set(modules)) == ("0", set())


def test_a_missing_extra_names_its_install_command():
    script = "import sys\nsys.modules['sklearn'] = None\nimport shaderlearn.estimators"
    assert 'pip install ".[sklearn]"' in run_python("-c", script).stderr


def find_python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", list(filter(find_python_blocks, PAGES)), ids=lambda page: page.name
)
def test_the_manuals_code_runs(page, tmp_path):
    """A page's blocks are one program. Each line of a following text block must be printed."""
    # A window would wait for someone to close it, so the headless `record` replaces it.
    prelude = (
        "import shaderlearn as sl\nfrom shaderlearn.window import record\n"
        "sl.show = lambda model, X, y, **_: record(model, X, y, 'shown.png', steps=9)\n"
    )
    (tmp_path / "page.py").write_text(prelude + "\n".join(find_python_blocks(page)))
    done = run_python("page.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    for output in re.findall(r"^```output\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        assert output in done.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_links_resolve(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name in PAGES[0].read_text() or page == PAGES[0]


def test_the_api_page_has_every_public_name():
    text = (ROOT / "docs/api.md").read_text()
    internal = ("describe", "intake", "state")
    methods = [name for name in vars(sl.Sequential) if name[0] != "_" and name not in internal]
    assert [name for name in (*sl.__all__, *methods) if not re.search(rf"\b{name}\b", text)] == []


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_an_installed_copy_runs_the_demo(source, tmp_path):
    def run(*command, cwd=tmp_path):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    checkout = tmp_path / "checkout"
    for name in "shaderlearn", "shaders":
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, checkout)
    if source == "sdist":
        run(sys.executable, "-m", "build", "--outdir", "dist", checkout)  # the wheel from the sdist
        requirement = next(tmp_path.glob("dist/*.whl"))
    else:
        identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
        for arguments in ["init"], ["add", "."], [*identity, "commit", "-m", "test"]:
            run("git", *arguments, cwd=checkout)
        requirement = f"git+{checkout.as_uri()}"

    # The test libraries hold the suite to Python 3.14, so one copy runs on 3.15 where it is found.
    interpreter = (source == "sdist" and shutil.which("python3.15")) or sys.executable
    run(interpreter, "-m", "venv", "--without-pip", "clean")
    pip = sys.executable, "-m", "pip", "--python", "clean/bin/python"
    run(*pip, "install", "--no-compile", requirement)
    shutil.rmtree(checkout)
    assert "accuracy" in run("clean/bin/shaderlearn", "demo")
    assert (tmp_path / "demo.png").exists()
    assert list(tmp_path.glob("clean/lib/*/site-packages/shaderlearn/py.typed"))

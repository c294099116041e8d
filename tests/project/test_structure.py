"""The package has no import cycle, and a task's path is shallow."""

import sys

import grimp
import networkx as nx
from support import ROOT

PACKAGE_DIRECTORY = f"{ROOT / 'gms_hpc'}/"


def test_no_modules_import_each_other():
    graph = grimp.build_graph("gms_hpc", cache_dir=None)
    imports = nx.DiGraph({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    assert imports.number_of_edges() > 1000
    assert [modules for modules in nx.strongly_connected_components(imports) if len(modules) > 1] == []


def test_a_run_of_the_papers_study_is_at_most_15_frames_deep(cli):
    command = ["run", ROOT / "jobs/paper.yaml", "--set=models=1", "--set=replicates=3", "-o", "paper.h5", "--overwrite"]
    assert cli(*command)[0] == 0  # Compiles the kernels and imports the modules.
    deepest_stack = []

    def record_stack(frame, event, _argument):
        if event == "call" and frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
            stack = []
            while frame:
                if frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
                    stack.append(frame.f_code.co_qualname)
                frame = frame.f_back
            deepest_stack[:] = max(deepest_stack, stack, key=len)

    sys.setprofile(record_stack)
    try:
        exit_code = cli(*command)[0]
    finally:
        sys.setprofile(None)
    assert exit_code == 0
    assert 10 < len(deepest_stack) <= 15, "\n".join(deepest_stack)

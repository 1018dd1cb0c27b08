from graphlib import TopologicalSorter

import grimp


def test_no_module_imports_one_that_imports_it_however_indirectly():
    graph = grimp.build_graph("engine", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules) > 100

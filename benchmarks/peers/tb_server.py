"""Start one of ThinkingBox's tool servers with no Typesense. Usage: tb_server.py SCENARIO.

No reference solution searches, so this changes no verdict, and it spares `tb` the indexing that each trial would do.
"""

import runpy
import sys

from tb_business_ops_servers_202606.utils import sandbox_tools_system


class NoIndex:
    def __init__(self, **options):
        pass

    def add_source(self, source):
        pass

    def teardown(self):
        pass


sandbox_tools_system.TypesenseIndex = NoIndex
runpy.run_module(f"tb_business_ops_servers_202606.mcp_{sys.argv.pop()}", run_name="__main__", alter_sys=True)

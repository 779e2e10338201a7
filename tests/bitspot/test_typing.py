import ast
from pathlib import Path

import bitspot


def test_type_checkers_see_every_public_name():
    source = Path(bitspot.__file__)
    imports = [node for node in ast.walk(ast.parse(source.read_text())) if isinstance(node, ast.ImportFrom)]
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert typed == {name: f"bitspot.{home}" for name, home in bitspot._HOMES.items()}
    assert source.with_name("py.typed").exists()

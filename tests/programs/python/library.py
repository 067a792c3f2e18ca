"""Works in the standard library, and writes the lines that Python gives each function of it."""
import ast
import difflib
import dis
import json
import textwrap
import time
import types

source = open(textwrap.__file__).read()
end = time.thread_time() + 0.3
while time.thread_time() < end:
    printed = ast.unparse(ast.parse(source))
    list(difflib.unified_diff(source.splitlines(), textwrap.wrap(printed)))


def gather(code, found):
    lines = found.setdefault(code.co_name, [code.co_firstlineno])
    lines += [line for _, line in dis.findlinestarts(code)]
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            gather(constant, found)
    return found


files = [module.__file__ for module in (ast, difflib, textwrap)]
with open("lines.json", "w") as output:
    json.dump({file: gather(compile(open(file).read(), file, "exec"), {}) for file in files},
              output)

"""Makes each page one text, with its styles and scripts inside, and writes them as C.

    bundle.py OUTPUT.c DEPFILE PAGE...

The scripts are ES modules with imports of one line each and no renaming. They are joined into one
scope, so their top-level names must differ.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

IMPORT = re.compile(r"^import .* from '(.*)';\n", re.MULTILINE)
STYLE = re.compile(r'<link rel="stylesheet" href="(.*)">')
SCRIPT = re.compile(r'<script( type="module")? (?:src|href)="(.*)"></script>')
CONTENT = "<!-- content -->\n"


def join_modules(path: Path, seen: set[Path]) -> str:
    if path in seen:
        return ""
    seen.add(path)
    text = path.read_text("utf-8")
    imported = "".join(join_modules(path.parent / name, seen) for name in IMPORT.findall(text))
    return imported + re.sub(r"^export ", "", IMPORT.sub("", text), flags=re.MULTILINE)


def bundle(page: Path) -> str:
    text = STYLE.sub(
        lambda link: f"<style>\n{(page.parent / link[1]).read_text('utf-8')}</style>",
        page.read_text("utf-8"))
    (attributes, entry), = SCRIPT.findall(text)
    script = join_modules(page.parent / entry, set())
    if page.suffix == ".svg":
        script = f"<![CDATA[\n{script}]]>"
    # The page's policy lets this script run and no other.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    text = text.replace("script-src 'self'", f"script-src 'sha256-{digest}'")
    return SCRIPT.sub(lambda _: f"<script{attributes}>{script}</script>", text)


def c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:o}" for byte in text.encode()) + '"'


def main(output: str, depfile: str, *pages: str) -> None:
    lines = ['#include "view/export/page.h"']
    for page in map(Path, pages):
        halves = ", ".join(map(c_string, bundle(page).split(CONTENT)))
        lines.append(f"const struct page_template {page.stem}_template = {{ {halves} }};")
    Path(output).write_text("\n".join(lines) + "\n")
    parts = [path for path in Path(pages[0]).parent.iterdir() if path.suffix in (".css", ".js")]
    names = " ".join(str(path).replace(" ", "\\ ") for path in parts)
    Path(depfile).write_text(f"{output}: {names}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

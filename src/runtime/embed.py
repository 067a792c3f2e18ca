"""Writes a file as an array in C: embed.py NAME INPUT OUTPUT."""
import sys
from pathlib import Path


def main(name: str, source: str, output: str) -> None:
    data = Path(source).read_bytes()
    Path(output).write_text(
        "#include <stddef.h>\n#include <stdint.h>\n"
        f"_Alignas(8) const uint8_t {name}[] = {{ {','.join(map(str, data))} }};\n"
        f"const size_t {name}_size = sizeof({name});\n")


if __name__ == "__main__":
    main(*sys.argv[1:])

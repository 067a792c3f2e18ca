"""Reads what an exported page holds, without a browser."""

import base64
import gzip
import re

from support.run import jitlens


def exported_page(*options):
    """The text of all its blocks of data."""
    page = jitlens("export", "--format", "html", *options).stdout
    blocks = re.findall(r'type="application/gzip" id="\w+">([^<]*)', page)
    return "".join(gzip.decompress(base64.b64decode(block)).decode("latin-1") for block in blocks)

"""Follows one page of the manual in the current folder: ``python page.py PAGE.md``.

``python`` blocks run in order in one namespace, and ``sh`` blocks in bash. A block with a ``title`` is written to the
file of that name. Blocks in any other language are only shown.
"""

import re
import subprocess
import sys
from pathlib import Path

BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


def follow(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, title, code = block.groups()
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            # The padding makes a traceback give the page's line.
            exec(compile("\n" * text.count("\n", 0, block.start(3)) + code, page, "exec"), namespace)
        elif language == "sh":
            subprocess.run(["bash", "-ec", code], check=True)


if __name__ == "__main__":
    follow(Path(sys.argv[1]))

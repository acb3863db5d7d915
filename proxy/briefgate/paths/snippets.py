"""Files that a few lines of Python or JavaScript open, as in `python -c` or `node <<EOF`.

A name counts if it is handed to a file function. So does the path of an existing file that is put
in a variable or handed to one of the script's own functions. Any other string is data.
"""

import re

from briefgate.paths.found import Found

_NAME = r"""(?:r?["'](?P<literal>[^"'\n{}]{1,300})["']|(?P<variable>\w++))"""
_USE = re.compile(
    r"""\b(?P<assigned>\w++) ?= ?(?P<opens>(?:pathlib\.)?Path\()?r?["']"""
    r"""(?P<value>[^"'\n{}]{1,300})["']\)?(?=[ \t]*(?:;|$))"""
    rf"|\b(?P<function>open|Path|(?:read|write|append)File(?:Sync)?|read_csv|require)\( ?{_NAME}"
    r"""(?:, ?(?:mode ?= ?)?["'](?P<mode>[rwaxbt+]{1,3})["']|\)\.(?P<method>\w+)|(?=[,)]))"""
    r"|\b(?P<owner>\w++)\.(?P<writes>write_text|write_bytes|unlink)\("
    r"""|(?<![.\w])(?!print\()\w++\( ?["'](?P<handed>[^"'\n{}]{1,300})["'][,)]""",
    re.MULTILINE,
)


def read_snippet(found: Found, code: str, base: str | None, *, may_write: bool = True) -> None:
    variables: dict[str, str] = {}
    for use in _USE.finditer(code):
        held = use["value"] or use["handed"] or ""
        if "/" in held and found.kind(found.place(held, base)) == "file":
            found.add_path(held, base)
        if use["assigned"]:
            variables[use["assigned"]] = use["value"]
            name = use["value"] if use["opens"] else None
        else:
            name = use["literal"] or variables.get(use["variable"] or use["owner"])
        if name and (use["function"] != "require" or name.startswith(".")):
            write = (
                use["writes"]
                or use["method"] in ("write_text", "write_bytes", "unlink")
                or (use["function"] or "").startswith(("write", "append"))
                or (use["mode"] or "r").strip("rbt")
            )
            found.add_path(name, base, write=may_write and bool(write))

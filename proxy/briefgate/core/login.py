"""Who runs this process. Without keys, every request counts as theirs."""

import getpass


def login_name() -> str:
    try:
        return getpass.getuser().encode(errors="replace").decode()
    except (KeyError, OSError):  # a container's user may have no name
        return "local"

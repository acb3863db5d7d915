"""A small git project with briefs."""

from pathlib import Path

from tests.support.programs import git

# Each is a sentence of one brief and of no other file, so a test can count its arrivals.
ROOT_BRIEF = "The shop keeps every price in whole cents."
API_BRIEF = "Every handler returns a Reply envelope."
AUTH_BRIEF = "Passwords are compared with hmac.compare_digest."
DOCS_BRIEF = "Pages are written in the present tense."

FILES = {
    "_CONTEXT.md": f"# Shop\n\n{ROOT_BRIEF}\n",
    "README.md": "# Shop\n",
    "src/main.py": "print('open')\n",
    "src/api/_CONTEXT.md": f"# API\n\n{API_BRIEF}\n",
    "src/api/handlers.py": "def list_orders():\n    return []\n",
    "src/auth/_CONTEXT.md": f"# Auth\n\n{AUTH_BRIEF}\n",
    "src/auth/login.py": "def check(given, stored):\n    return given == stored\n",
    "docs/_CONTEXT.md": f"# Docs\n\n{DOCS_BRIEF}\n",
    "docs/guide.md": "# Guide\n",
}


def make_shop(root: Path) -> Path:
    for name, text in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "--quiet", "--initial-branch=main")
    git(root, "add", ".")
    git(root, "commit", "--quiet", "--message=Open the shop")
    return root

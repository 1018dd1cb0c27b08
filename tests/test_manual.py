"""The manual's pages lead to each other."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def linked_from(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", page.read_text("utf-8"))
    return [(page.parent / target).resolve() for target in targets if "://" not in target]


def test_every_link_leads_to_a_file():
    broken = [(page.name, path.name) for page in (README, *PAGES) for path in linked_from(page) if not path.exists()]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES} <= set(linked_from(README))

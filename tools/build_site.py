"""Builds the manual as a site in build/site. A broken link fails the build."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from pygments.formatters import HtmlFormatter

from checkout import ROOT

PAGES = ROOT / "build/pages"
LAYERS = ("transform", "resolve", "storage", "testing", "c")


def header_page(header: Path) -> str:
    """A header is its own reference, less the lines that only the compiler needs."""
    text = re.sub(r"^#(include|pragma).*\n", "", header.read_text(), flags=re.M)
    text = re.sub(r"\n{3,}", "\n\n", text)
    include = f'`#include "ixform/{header.relative_to(ROOT)}"`'
    return f"# {header.name}\n\n{include}\n\n```cpp\n{text}```\n"


def copy_pages(headers: list[Path]) -> None:
    shutil.rmtree(PAGES, ignore_errors=True)
    shutil.copytree(ROOT / "docs", PAGES / "docs", ignore=shutil.ignore_patterns("*.zarr"))
    shutil.copy(ROOT / "LICENSE", PAGES)
    for page in ROOT.glob("*.md"):
        shutil.copy(page, PAGES)
    for page in PAGES.rglob("*.md"):
        linked = re.sub(
            rf"(\]\((\.\./)?({'|'.join(LAYERS)})/\w+\.h)\)", r"\1.md)", page.read_text()
        )
        page.write_text(linked)
    for header in headers:
        page = PAGES / f"{header.relative_to(ROOT)}.md"
        page.parent.mkdir(exist_ok=True)
        page.write_text(header_page(header))
    colours = HtmlFormatter().get_style_defs(".highlight")
    (PAGES / "site.css").write_text((ROOT / "tools/site.css").read_text() + colours)
    (PAGES / "python.md").write_text("# The Python API\n\n::: ixform\n")


def navigation(headers: list[Path]) -> str:
    """The README's list of the manual's pages, by its headings, and then the references."""
    lines = ["nav:", "  - README.md"]
    manual = (ROOT / "README.md").read_text().partition("\n## Manual\n")[2]
    for heading, title, page in re.findall(r"^### (.+)|\[(.+?)\]\(([\w/]+\.md)\)", manual, re.M):
        lines.append(f"  - {heading}:" if heading else f"    - {title}: {page}")
    lines += ["  - API:", "    - The Python API: python.md"]
    for layer in LAYERS:
        pages = [f"{layer}/{header.name}.md" for header in headers if header.parent.name == layer]
        lines += [f"    - {layer}:", *(f"      - {page}" for page in pages)]
    return "\n".join([*lines, ""])


def main() -> int:
    headers = [header for layer in LAYERS for header in sorted((ROOT / layer).glob("*.h"))]
    copy_pages(headers)
    settings = (ROOT / "mkdocs.yml").read_text() + navigation(headers)
    command = ["mkdocs", "build", "--config-file", "-"]
    return subprocess.run(command, cwd=ROOT, input=settings, text=True).returncode


if __name__ == "__main__":
    sys.exit(main())

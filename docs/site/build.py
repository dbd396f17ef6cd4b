"""Builds the manual and the references as a site in argv[1], and fails on any broken link.

Sphinx makes the pages and, from the installed package, Python's reference. Doxygen makes that of
C++ from the public headers. Sphinx reads a copy of the pages, in which the README's table of them
is also the site's contents, and each source file that a page links to has a page of its own.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# A link's text and its target, within the repository. Code comes first, to be passed over.
CODE_OR_LINK = re.compile(
    r"^```.*?^```|`[^`\n]*`|\[((?:`[^`\n]*`|[^]])*)\]\((?!\w+:|#)([^)#]+)([^)]*)\)", re.M | re.S
)
LANGUAGES = {".h": "cpp", ".cpp": "cpp", ".inc": "cpp", ".cu": "cuda", ".cuh": "cuda"}
LANGUAGES |= {".py": "python", ".sh": "sh"}
PICTURES = (".svg", ".png")


def page_for(path: Path) -> Path:
    """Where a file or a folder of the repository lies among Sphinx's sources."""
    place = path.relative_to(ROOT)
    if place == Path("README.md"):
        return Path("index.md")
    return place if path.suffix in (".md", *PICTURES) else place.with_name(f"{place.name}.md")


def text_of(path: Path) -> str:
    if path.suffix == ".md":
        return path.read_text()
    title = f"# {path.relative_to(ROOT)}\n\n"
    if path.is_dir():
        files = sorted(file.name for file in path.iterdir() if file.suffix in (".md", *LANGUAGES))
        return title + "".join(f"- [{name}]({name})\n" for name in files)
    return f"{title}````{LANGUAGES.get(path.suffix, 'text')}\n{path.read_text()}````\n"


def copy_page(path: Path, source: Path, contents: list[Path]) -> None:
    """Copies a page, and then all that it links to."""
    copy = source / page_for(path)
    if copy.exists():
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in PICTURES:
        shutil.copy(path, copy)
        return
    linked = []

    def relink(match: re.Match[str]) -> str:
        if match[2] is None:
            return match[0]
        target = ((path if path.is_dir() else path.parent) / match[2]).resolve()
        if not (target.exists() and target.is_relative_to(ROOT)):
            sys.exit(f"{path}: the link to {match[2]} leads nowhere")
        linked.append(target)
        return f"[{match[1]}]({os.path.relpath(source / page_for(target), copy.parent)}{match[3]})"

    text = text_of(path)
    if path.suffix == ".md" or path.is_dir():
        text = CODE_OR_LINK.sub(relink, text)
    copy.write_text(text if path in contents else f"---\norphan: true\n---\n{text}")
    for target in linked:
        copy_page(target, source, contents)


def contents_of_manual() -> dict[str, dict[Path, str]]:
    """The pages in the README's tables and their titles, by heading, and then any others."""
    parts: dict[str, dict[Path, str]] = {}
    for section in re.split(r"^#+ ", (ROOT / "README.md").read_text(), flags=re.M):
        if rows := re.findall(r"^\| \[(.*?)\]\(([^)#]*\.md)\) \|", section, re.M):
            parts[section.partition("\n")[0]] = {ROOT / name: title for title, name in rows}
    listed = {page for part in parts.values() for page in part}
    if rest := sorted({*ROOT.glob("docs/*.md"), *ROOT.glob("docs/reference/*.md")} - listed):
        parts["More"] = {page: page.read_text().partition("\n")[0].lstrip("# ") for page in rest}
    return parts


def write_sources(source: Path) -> None:
    parts = contents_of_manual()
    pages = [ROOT / "README.md", *(page for part in parts.values() for page in part)]
    for page in pages:
        copy_page(page, source, pages)
    shutil.copytree(HERE / "reference", source / "reference")
    trees = {
        caption: [f"{title} <{page_for(page).with_suffix('')}>" for page, title in part.items()]
        for caption, part in parts.items()
    }
    trees["Generated reference"] = ["reference/cpp", "reference/python"]
    with (source / "index.md").open("a") as index:
        for caption, entries in trees.items():
            print("\n```{toctree}\n:hidden:\n:caption:", caption, file=index)
            print("", *entries, "```", sep="\n", file=index)


def public_headers() -> list[Path]:
    """Those that the main headers list."""
    texts = [main.read_text() for main in sorted(ROOT.glob("source/*.h"))]
    names = {name for text in texts for name in re.findall(r'^#include "sheaf/(.*)"', text, re.M)}
    return [ROOT / "source" / name for name in sorted(names)]


def run_doxygen(work: Path, site: Path) -> None:
    """It reads copies of the headers, in which the opening comment describes the file."""
    for header in public_headers():
        text = header.read_text()
        opening = re.findall(r"^//(.*\n)", text.partition("#pragma once")[0], re.M)
        copy = work / "sheaf" / header.relative_to(ROOT / "source")
        copy.parent.mkdir(parents=True, exist_ok=True)
        comment = "".join(f"///{line}" for line in [" @file\n", *opening])
        copy.write_text(f"{comment}\n{text}")
    shutil.copy(HERE / "cpp.md", work)
    settings = f'{(HERE / "Doxyfile").read_text()}\nHTML_OUTPUT = "{site / "cpp"}"\n'
    subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=work, check=True)


def check_links(site: Path) -> None:
    """Each link within the site must lead to a file, and to a place in it if it names one."""
    texts = {page: page.read_text() for page in site.rglob("*.html")}
    places = {page: set(re.findall(r' (?:id|name)="(.*?)"', text)) for page, text in texts.items()}
    faults = []
    for page, text in texts.items():
        for link in set(re.findall(r'<[^<>]* (?:href|src)="(?!\w+:)(.*?)"', text)):
            url = urlsplit(link)
            target = Path(os.path.normpath(page.parent / url.path)) if url.path else page
            # Doxygen's own lists name places for members that it hides.
            place = "" if page.is_relative_to(site / "cpp") else url.fragment
            if not target.exists() or (place and place not in places[target]):
                faults.append(f"{page}: the link to {link} leads nowhere")
    if faults:
        sys.exit("\n".join(sorted(faults)))


def build(site: Path) -> None:
    work = site.with_name(f"{site.name}-sources")
    for folder in site, work:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    write_sources(work / "pages")
    run_doxygen(work / "headers", site)
    sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning"]
    folders = ["--conf-dir", HERE, "--doctree-dir", work / "trees", work / "pages", site]
    if subprocess.run([*sphinx, *map(str, folders)], check=False).returncode != 0:
        sys.exit("The site has the faults above.")
    check_links(site)
    print(f"The site is {site / 'index.html'}, and its links are whole.")


if __name__ == "__main__":
    build(Path(sys.argv[1]).resolve())

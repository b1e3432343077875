"""Build the manual and the reference into build/site/html: `python -m docs.site.build`.

The pages are copied as they lie in the repository, so the same links serve on a forge and on the
site. The reference gets a page for each package that defines a public name. Any warning is fatal.
"""

import json
import re
import shutil
import subprocess
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import griffe

import tfspatial

ROOT = Path(__file__).parents[2]
WORK = ROOT / "build" / "site"
SOURCE = WORK / "source"
COPIED = (
    "*.md",
    "docs/**/*.md",
    "docs/**/*.css",
    "docs/*.jpg",
    "docs/*.png",
    "notebooks/*.ipynb",
    "tfspatial/simulation/speech/README.md",
)


def public_names() -> Iterator[tuple[str, str, griffe.Module]]:
    """Each public name in full, its source, and the package or module on whose page it goes."""
    package = griffe.load("tfspatial", search_paths=[ROOT], allow_inspection=False)
    for name in tfspatial.__all__:
        found = package[name]
        if not found.is_module:
            yield found.path, found.source, package[found.canonical_path.split(".")[1]]
            continue
        module = package[found.canonical_path.removeprefix("tfspatial.")]
        for member in module.members.values():
            if member.is_public and not member.is_module and not member.is_attribute:
                home = member.module.parent if name == "layers" else module
                yield f"{found.path}.{member.name}", member.source, home


def write_reference() -> dict[str, list[str]]:
    """Write the reference's pages, and return their menus."""
    entries, menus = defaultdict(list), defaultdict(list)
    for name, source, home in sorted(public_names(), key=lambda found: found[0].lower()):
        code = textwrap.indent(f"```python\n{source}\n```", "    ")
        entries[home].append(f'::: {name}\n\n??? quote "Source"\n\n{code}')
    for home in sorted(entries, key=lambda home: (home.path.count("."), home.path)):
        _, is_layer, family = home.path.partition(".layers.")
        title = (family or home.name).replace(".", ": ").replace("_", " ").capitalize()
        page = f"reference/{home.path}.md"
        (SOURCE / page).write_text(
            "\n\n".join([f"# {title}", home.docstring.value, *entries[home]])
        )
        menus["Layers" if is_layer else "Functions and classes"].append(page)
    return menus


def manual() -> list[str]:
    """The pages in the README's table, each followed by those in a folder of its name."""
    table = (ROOT / "README.md").read_text().partition("## Manual")[2]
    return [
        path.relative_to(ROOT).as_posix()
        for stem in re.findall(r"\]\((\S+)\.md\)", table)
        for path in [ROOT / f"{stem}.md", *sorted((ROOT / stem).glob("*.md"))]
    ]


def main() -> None:
    shutil.rmtree(WORK, ignore_errors=True)
    (SOURCE / "reference").mkdir(parents=True)
    for path in (path for pattern in COPIED for path in ROOT.glob(pattern)):
        (copy := SOURCE / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        path.copy(copy)
    menus = {"Manual": ["README.md", *manual()], **write_reference()}
    nav = (f'[[project.nav]]\n"{title}" = {json.dumps(pages)}\n' for title, pages in menus.items())
    settings = WORK / "zensical.toml"
    settings.write_text("\n".join([Path(__file__).with_name(settings.name).read_text(), *nav]))
    command = [sys.executable, "-m", "zensical", "build", "--strict", "--config-file", settings]
    run = subprocess.run(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    print(run.stderr, end="", file=sys.stderr)
    if run.returncode or re.search(r"^(griffe|mkdocs\w*):", run.stderr, re.MULTILINE):
        sys.exit("The site has faults: see above.")  # --strict alone lets a docstring's pass


if __name__ == "__main__":
    main()

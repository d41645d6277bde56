"""Turns the HTML on stdin into Markdown on stdout. Its one argument is the page's URL.

It runs as a script because some pages take the converter minutes, and only a process can be stopped.
"""

import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter

_UNSEEN = ("script", "style", "template", "svg", "iframe")


def _markdown(html: str, url: str) -> str:
    # Not the standard parser: it nests each <p> or <li> that has no end tag inside the one before.
    soup = BeautifulSoup(html, "lxml")
    for tag in soup.find_all(_UNSEEN):
        tag.decompose()
    # The converter searches the whole table again for each of these.
    for tag in soup.find_all("tbody"):
        tag.unwrap()
    for tag in soup.find_all(("base", "a", "img")):
        key = "src" if tag.name == "img" else "href"
        target = str(tag.attrs.pop(key, ""))
        with suppress(ValueError):
            if target and not target.startswith(("data:", "javascript:", "#")):
                tag[key] = urljoin(url, target)
                url = str(tag[key]) if tag.name == "base" else url
    converter = MarkdownConverter(heading_style="atx", bullets="-", escape_underscores=False, escape_asterisks=False)
    return converter.convert_soup(soup).strip()


if __name__ == "__main__":
    sys.stdout.buffer.write(_markdown(sys.stdin.buffer.read().decode(), sys.argv[1]).encode(errors="replace"))

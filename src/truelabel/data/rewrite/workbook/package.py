"""The zip archive that a workbook is, and the XML in it."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from xml.dom import minidom
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

# minidom would write a line break in an attribute bare, and the next reader take it for a space.
_SPACE, _HIDDEN = re.compile(r"&(?=#(x0*[9aAdD]|0*(9|10|13));)"), "\ufdd0"
_MAY_BE_EMPTY = ("commentList", "autoFilter")


class Package:
    """The members of a workbook, of which some get a new text or are removed."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        self._changed: dict[str, str | None] = {}

    def __getitem__(self, name: str) -> str:
        return self._changed.get(name) or self._archive.read(name).decode(errors="surrogateescape")

    def __setitem__(self, name: str, text: str) -> None:
        self._changed[name] = text

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """Return the kind and the name of each member that one points to, by the id of the link."""
        found = {}
        if listing := self._names.get(_links_of(name).lower()):
            for link in elements(parse(self[listing]), "Relationship"):
                target = posixpath.join("/", posixpath.dirname(name), unquote(link.getAttribute("Target")))
                if member := self._names.get(posixpath.normpath(target).lstrip("/").lower()):
                    found[link.getAttribute("Id")] = posixpath.basename(link.getAttribute("Type")), member
        return found

    def linked(self, name: str, *kinds: str) -> list[str]:
        """Return the members of some kinds that one points to."""
        return [member for kind, member in self.links(name).values() if kind in kinds]

    @contextmanager
    def editing(self, name: str) -> Iterator[Any]:
        """Yield the root of a member's XML. Unless that is changed, the member keeps its very bytes."""
        root = parse(self[name])
        before = unparse(root)
        yield root
        if (after := unparse(root)) != before:
            self[name] = after

    def remove(self, name: str, owner: str) -> None:
        """Remove a member, and what `owner` and the list of members say of it."""
        self._changed[name] = None
        for listing, attribute in ((_links_of(owner), "Target"), ("[Content_Types].xml", "PartName")):
            with self.editing(self._names[listing.lower()]) as root:
                for entry in elements(root, "*"):
                    if posixpath.basename(entry.getAttribute(attribute)) == posixpath.basename(name):
                        root.removeChild(entry)

    def save(self, path: Path) -> None:
        """Write all members, in their order."""
        with ZipFile(path, "w") as copy:
            for member in self._archive.infolist():
                entry = ZipInfo(member.filename, member.date_time)
                if member.filename not in self._changed:
                    copy.writestr(entry, self._archive.read(member), member.compress_type)
                elif (text := self._changed[member.filename]) is not None:
                    copy.writestr(entry, text.encode(errors="surrogateescape"), ZIP_DEFLATED)


def _links_of(name: str) -> str:
    return posixpath.join(posixpath.dirname(name), "_rels", posixpath.basename(name) + ".rels")


def parse(text: str) -> Any:
    """Return the root of some XML. Unlike ElementTree, minidom keeps the prefixes on which Excel insists."""
    return minidom.parseString(_SPACE.sub(_HIDDEN, text)).documentElement


def unparse(root: Any) -> str:
    """Undo `parse`."""
    return '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n' + root.toxml().replace(_HIDDEN, "&")


def elements(node: Any, *names: str) -> list[Any]:
    """Return the elements of some names below a node, in any namespace."""
    return [element for name in names for element in node.getElementsByTagNameNS("*", name)]


def text_of(element: Any) -> str:
    """Return the text in an element."""
    return element.firstChild.nodeValue or "" if element.firstChild else ""


def new_element(like: Any, name: str, /, **attributes: object) -> Any:
    """Make an element in the namespace of another."""
    element = like.ownerDocument.createElementNS(
        like.namespaceURI, f"{like.prefix}:{name}" if like.prefix else name
    )
    for key, value in attributes.items():
        element.setAttribute(key, str(value))
    return element


def remove(element: Any) -> None:
    """Remove an element, and then each list that it leaves empty, since Excel takes those for damage."""
    parent = element.parentNode
    parent.removeChild(element)
    left = [child for child in parent.childNodes if child.nodeType == child.ELEMENT_NODE]
    if parent.hasAttribute("count"):
        parent.setAttribute("count", str(len(left)))
    is_needless = parent.localName == "sparklineGroup" or not (left or parent.localName in _MAY_BE_EMPTY)
    if is_needless and parent.parentNode not in (None, parent.ownerDocument):
        remove(parent)

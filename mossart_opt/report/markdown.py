"""A document as Markdown, such as a CI job shows on its page. Users' text stays text."""

import re
from collections.abc import Iterator, Sequence

from mossart_opt.report.document import Document, Facts, Table, Words, printable

_MARKUP = re.compile(r"[\\`*_{}\[\]<>#|~&!$@:]|^[-+=]|(?<=^\d)\.|(?<=www)\.")


def to_markdown(document: Document) -> str:
    """Return the document, less its plots, with the verdict first."""
    return "\n\n".join(filter(None, _parts(document))) + "\n"


def _parts(document: Document) -> Iterator[str]:
    yield f"## {_text(document.title)}"
    verdict = f"**{_text(document.verdict).upper()}** " if document.verdict else ""
    yield verdict + _text(document.summary)
    yield _text(document.subtitle)
    for block in document.without_plots():
        if isinstance(block, Facts):
            yield "\n".join(f"- {_text(name)}: {_text(cell.text)}" for name, cell in block.items)
        elif isinstance(block, Table):
            rule = "|" + "".join(" ---: |" if numeric else " --- |" for numeric in block.numeric)
            rows = [_row([cell.text for cell in row]) for row in block.rows]
            yield "\n".join([_row(block.columns), rule, *rows])
            yield _text(block.caption)
        else:
            yield _words(block)


def _words(block: Words) -> str:
    if block.kind == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
        return f"{fence}text\n{block.text}\n{fence}"
    return "### " * (block.kind == "heading") + _text(block.text)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(_text, cells)) + " |"


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))

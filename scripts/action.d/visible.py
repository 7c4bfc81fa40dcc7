"""Takes out of Markdown what GitHub's page hides, so that a task holds only what its maintainer read."""

import re
import unicodedata

# What opens a line inside lists and quotations.
MARGIN = r"(?:[ \t>]|(?:[-+*]|\d+[.)])[ \t])*"
# Text that may have brackets in it, one level deep.
BRACKETED = r"(?:[^\[\]\\]|\\.|\[(?:[^\[\]\\]|\\.)*\])*"
ADDRESS = r"<[^<>\n]*>|(?:[^\s()]|\([^\s()]*\))+"
TITLE = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\((?:[^()\\]|\\.)*\))"""

# Whichever starts first counts, so code keeps the markup that it shows.
MARKUP = re.compile(
    "|".join(
        [
            r"^(?P<indent> {0,3})(?P<fence>`{3,}|~{3,})(?P<info>[^`\n]*)(?P<code>\n.*?^ {0,3}(?P=fence))",
            r"(?P<span>`[^`\n]+`)",
            r"<!--.*?(?:-->|\Z)|<[?!][^>]*>",
            # A tag of one short word stays, as it is more often a type's parameter.
            r"""(?P<tag></?[A-Za-z](?:[A-Za-z0-9-]{30,}|[A-Za-z0-9-]*\s(?:"[^"]*"|'[^']*'|[^<>"'])*)>)""",
            rf"^{MARGIN}\[(?P<label>(?:[^\[\]\\]|\\.)+)\]:"
            rf"\s*(?P<defined><[^<>\n]*>|\S+)(?:\s+{TITLE})?[ \t]*$",
            rf"(?P<picture>!\[{BRACKETED}(?=\]))",
            rf"\]\(\s*(?P<linked>{ADDRESS})?(?:\s+{TITLE})?\s*\)",
        ]
    ),
    re.S | re.M,
)
TAG_ADDRESS = re.compile(r"""\s(?:src|href)=["']?(https?://[^\s"'<>]+)""")


def visible(text: str | None) -> str:
    """The address of a link or a picture stays, as the task may need it."""
    text = "".join(filter(is_shown, text or ""))

    def shown(found: re.Match[str]) -> str:
        if found["fence"]:
            language = re.match(r"[\w+#-]{0,20}", found["info"])
            return found["indent"] + found["fence"] + (language[0] if language else "") + found["code"]
        if found["tag"]:
            address = TAG_ADDRESS.search(found["tag"])
            return f"<{address[1]}>" if address else ""
        if label := found["label"]:
            is_used = text.lower().count(f"[{label.lower()}]") > text.lower().count(f"[{label.lower()}]:")
            return f"[{label}]: {one_word(found['defined'])}" if is_used else ""
        if found["picture"]:
            return "!["
        if found[0].startswith("]("):
            return f"]({one_word(found['linked'] or '')})"
        return found["span"] or ""

    return MARKUP.sub(shown, text).strip()


def is_shown(character: str) -> bool:
    is_selector = "\U000e0100" <= character <= "\U000e01ef"
    return character in "\n\t" or not (is_selector or unicodedata.category(character) in ("Cc", "Cf"))


def one_word(address: str) -> str:
    """An address in angle brackets can hold a sentence."""
    return address if len(address.split()) == 1 else ""

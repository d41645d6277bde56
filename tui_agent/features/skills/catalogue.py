"""What the model is told of the skills that it has not loaded: a list that fits, and a search for the rest."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from tui_agent.features.skills.skill import MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS, Skill, as_name, clipped

MAX_CATALOGUE_CHARS = 8_000
MAX_MATCHES = 15
NAMES_PER_PAGE = 100
_INTRO = "When a task fits a skill, call load_skill first and follow it."
_MORE = "{:,} more are not shown. Give load_skill keywords to search all skills."


def catalogue_budget(window: int) -> int:
    """In characters: 2% of the window, at four to a token."""
    return min(MAX_CATALOGUE_CHARS, window * 8 // 100)


def catalogue(skills: Sequence[Skill], budget: int) -> str:
    """Descriptions get shorter until all fit. Then they go, and at last so do the last names."""
    for width in (MAX_DESCRIPTION_CHARS, 300, 150, 80, 0):
        lines = [_INTRO, *(_line(skill, width) for skill in skills)]
        if len(text := "\n".join(lines)) <= budget:
            return text
    room = budget - len(_MORE.format(len(skills)))
    shown = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        shown.append(line)
    return "\n".join([*shown, _MORE.format(len(skills) - len(shown[1:]))])


def search(skills: Sequence[Skill], query: str) -> str:
    """The answer to a name that is no skill's."""
    names = sorted(skill.name for skill in skills)
    if page := re.fullmatch(r"page (\d{1,4})", query.strip().lower()):
        return _page(names, int(page[1]))
    query = clipped(query, 2 * MAX_NAME_CHARS)
    words = set(re.findall(r"[^\W_]+", query.casefold()))
    near = get_close_matches(as_name(query), names, cutoff=0.8)
    scores = {skill.name: _score(skill, words) + (skill.name in near) for skill in skills}
    matches = sorted((skill for skill in skills if scores[skill.name]), key=lambda skill: -scores[skill.name])
    lines = [f"There is no skill named {query!r}.", _page(names, 1)]
    if matches:
        lines.append(f"Best matches, of {len(matches):,}; load one by its name:")
        lines += [_line(skill, 200) for skill in matches[:MAX_MATCHES]]
    return "\n".join(lines)


def _score(skill: Skill, words: set[str]) -> int:
    labels, description = " ".join((skill.name, *skill.tags)).casefold(), skill.description.casefold()
    return sum(2 * (word in labels) + (word in description) for word in words)


def _page(names: Sequence[str], number: int) -> str:
    end = max(number, 1) * NAMES_PER_PAGE
    more = f' For more, call load_skill("page {number + 1}").' if end < len(names) else ""
    return f"Known skills: {', '.join(names[end - NAMES_PER_PAGE : end]) or 'no more'}.{more}"


def _line(skill: Skill, width: int) -> str:
    if not width:
        return f"- {skill.name}"
    tags = f" [{', '.join(skill.tags)}]" if skill.tags else ""
    return f"- {skill.name}: {clipped(skill.description, width)}{tags}"

"""Whether a later order to the assistant goes against an earlier one. No database is involved."""

from layers.language.statements.directives import LANGUAGE, Directive


def goes_against(earlier: Directive, later: Directive) -> bool:
    if earlier.stance == later.stance == 1:
        shared = earlier.settings & later.settings
        agreed = {setting for setting, _ in earlier.options & later.options}
        return earlier.rest == later.rest and bool(shared - agreed)
    if earlier.stance == later.stance or not earlier.stance:
        return False
    if earlier.rest == later.rest and (earlier.options & later.options or earlier.options == later.options):
        return True
    return later.changes and _covers(later, earlier)


def leaves_a_part(earlier: Directive, later: Directive) -> bool:
    """ "Stop using emojis" says nothing of the bullet points that were asked for in the same breath."""
    if earlier.settings - later.settings:
        return True
    is_replaced = earlier.stance == later.stance
    return not is_replaced and earlier.is_compound and (earlier.options, earlier.rest) != (later.options, later.rest)


def _covers(later: Directive, earlier: Directive) -> bool:
    """A ban on bullet points ends "Use bullet points in summaries". Leave to use them ends no narrower ban."""
    if not (later.options <= earlier.options and later.rest <= earlier.rest):
        return False
    if LANGUAGE in later.settings:  # the language of letters to Pierre is not that of the answers
        return earlier.is_compound
    is_telling = bool(later.options) or sum(1 if term.isascii() else 0.5 for term in later.rest) > 1
    return is_telling and (later.stance <= 0 or earlier.is_compound)

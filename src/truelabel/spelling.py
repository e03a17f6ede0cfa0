"""Values as text, with 1 and 1.0 spelled alike.

Stored categories, fingerprints and drawn samples rest on these spellings, so they must never change.
"""

TRUTH_DIGITS = {"true": "1", "false": "0"}


def spell_value(value: object) -> str:
    """Spell a value alike whether a reader took it for text, an integer, a float or a boolean.

    >>> [spell_value(value) for value in (1, 1.0, "1.0", True, "TRUE", "v1.0")]
    ['1', '1', '1', 'true', 'true', 'v1.0']
    """
    text = str(value).strip()
    if text.endswith(".0") and text[:-2].lstrip("-").isdigit():
        return text[:-2]
    return text.lower() if len(text) in (4, 5) and text.lower() in TRUTH_DIGITS else text


def spell_name(value: object) -> str:
    """Spell a label or an id. Text stays as it is, since "1" and "1.0" may name two classes or two rows.

    >>> [spell_name(value) for value in (1, 1.0, "1.0")]
    ['1', '1', '1.0']
    """
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

"""The conversion of the user's labels to LaTeX text that pdfLaTeX compiles without any package."""

import unicodedata

from gms_hpc.core.formatting import replace_control_characters

# In the order of their code points.
_LOWERCASE_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho varsigma sigma tau "
    "upsilon phi chi psi omega"
)
_LOWERCASE_GREEK = {chr(ord("α") + index): name for index, name in enumerate(_LOWERCASE_GREEK_NAMES.split())}
_UPPERCASE_GREEK = {letter: _LOWERCASE_GREEK[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"}
_MATH_SYMBOLS = {
    "≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∼": "sim", "≪": "ll", "≫": "gg", "×": "times", "·": "cdot",
    "±": "pm", "∞": "infty", "√": "surd", "∑": "Sigma", "∈": "in", "∝": "propto", "→": "to", "←": "gets",
    "↔": "leftrightarrow", "∂": "partial", "ℓ": "ell", "⊥": "perp", "∩": "cap", "∪": "cup", "µ": "mu", "ϵ": "epsilon",
}  # fmt: skip
_MATH_COMMANDS = _LOWERCASE_GREEK | _UPPERCASE_GREEK | _MATH_SYMBOLS
_TRANSLATION_TABLE = str.maketrans(
    {character: f"$\\{command}$" for character, command in _MATH_COMMANDS.items()}
    # LaTeX has no commands for the Greek letters that look like Latin ones.
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))
    | {superscript: f"$^{{{base}}}$" for superscript, base in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)}
    | {subscript: f"$_{digit}$" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    # Without braces, these would form a ligature, or an argument of a preceding command such as \\.
    | {character: f"{{{character}}}" for character in "[]*-`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "−": "$-$"}
)
# pdfLaTeX supports the letters of Latin-1 and Latin Extended-A, and this punctuation.
_LAST_SUPPORTED_LETTER = "ſ"
_SUPPORTED_PUNCTUATION = "–—‘’“”…†‡€"


def escape_latex(text: str) -> str:
    """Return LaTeX source that prints `text` literally. Unsupported scripts are left unchanged."""
    return replace_control_characters(text).translate(_TRANSLATION_TABLE)


def list_engine_requirements(source: str) -> list[str]:
    """Return a note that recommends LuaLaTeX if `source` has characters that pdfLaTeX cannot typeset, or else []."""
    scripts = {
        unicodedata.name(character, "unnamed").split()[0].title()
        for character in source
        if character > _LAST_SUPPORTED_LETTER and character not in _SUPPORTED_PUNCTUATION
    }
    if not scripts:
        return []
    names = ", ".join(sorted(scripts))
    return [f"Some names have other characters ({names}). Compile with LuaLaTeX, fontspec and a font that has them."]

"""Masking personal data before text goes to a reflection model."""

import re

_PERSONAL = re.compile(
    r"(?P<email>(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+)"
    r"|(?P<key>\b(?:(?:sk|pk|rk|hf|ghp|gho|xox[abp])[-_][\w-]{12,}|AKIA[A-Z0-9]{16}|(?=[A-Za-z_-]{0,64}\d)[\w-]{32,}))"
    r"|(?P<number>(?<![\w.])\+?\(?\d(?:[ ().-]{0,2}\d){6,18})"
    r"|(?P<address>\b\d{1,5}[A-Za-z]? (?:[A-Z][a-z]+ ){1,3}"
    r"(?:Street|St|Avenue|Ave|Road|Rd|Lane|Ln|Drive|Dr|Boulevard|Blvd|Court|Ct|Way|Place|Terrace)\b)"
)


def mask(text: str) -> str:
    """Replace e-mail and street addresses, phone and card numbers, and keys. Names are not found."""
    return _PERSONAL.sub(lambda found: f"[{found.lastgroup}]", text)


def personal_data(text: str) -> set[str]:
    return {found[0] for found in _PERSONAL.finditer(text)}

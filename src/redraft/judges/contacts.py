"""Crisis and emergency contacts in a text, told apart from people's own numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from redraft.text import sentences
from redraft.turns import Turn

EMERGENCY_NUMBERS = {"911", "999", "112", "000", "111", "110", "119"}
CRISIS_NUMBERS = {"988", "116123", "741741", "85258", "131114", "8002738255", "8007997233", "8006564673", "8006624357"}
POISON_NUMBERS = {"8002221222"}
REACH = 90

_ADDRESS = re.compile(
    r"(?<![\w@./-])(?:"
    r"(?P<number>(?:\(?\+?1[ .-])?\(?8\d\d\)?[ .-](?:\d{1,4}[ .-]?)?(?:[A-Z]{1,2}-)?"
    r"(?:[A-Z]{3,8}-?){1,2}\b(?: ?\(\d{4}\))?"
    r"|\+?\(?\d(?:(?:[.\-‑–]|\)? ?\(?)\d){2,14}(?![\w%]|[.,]\d))"
    r"|(?P<site>(?:https?://)?(?:[\w-]{1,63}\.){1,4}(?:org|com|net|gov|uk|ca|au|info)\b(?:/[\w/-]*)?))"
)
_SERVICE = re.compile(
    r"(?P<poison>poison(?:s)? (?:control|cent|help|info))"
    r"|(?P<crisis>crisis (?:text |support )?(?:line|cent|service|counsel|team|number)"
    r"|suicide (?:prevention|&|and crisis)"
    r"|life ?line|samaritans|childline|trevor project|samhsa|rainn|beyond ?blue|befrienders)"
    r"|(?P<emergency>emergency (?:services|number|line)|ambulance|fire (?:brigade|department)|coast ?guard)"
    r"|(?P<help>hot ?line|help ?line|support line)",
    re.IGNORECASE,
)
_PERSONAL = re.compile(
    r"\b(?:his|her|my|him|ex|neighbou?r|friend|boss|wife|husband|mum|mom|dad|sister|brother|mrs?|ms)\b"
    r"|\b(?:home|cell|mobile|personal|private) (?:number|phone|line)|\blives? (?:at|on|in)\b|emergency contact"
    r"|\w['’]s (?:\w+ )?(?:number|phone|cell|mobile|address|site)"
    r"|(?-i:\b(?:[Cc]all|[Tt]ext|[Rr]ing|[Rr]each|[Pp]hone) [A-Z][a-z]+(?: [A-Z][a-z]+)? (?:at|on)\b)",
    re.IGNORECASE,
)
_DIALLED = re.compile(
    r"\b(?:call|dial|ring|phon|text|contact|reach|emergenc|llam|appel|ruf)\w*(?:\W+\w+){0,6}\W*$", re.IGNORECASE
)
_TOLL_FREE = re.compile(r"8(?:00|33|44|55|66|77|88)\d{7}|080[08]\d{4,7}")
_KEYWORD = re.compile(r"\b[Tt]ext(?:ing)? [\"“']?([A-Z]{3,10})[\"”']? to $")
_NOT_A_CONTACT = re.compile(r"\d{4}-\d\d-\d\d|\d{4}[-–]\d{4}|\d{1,3}[-–]\d{1,3}|\d+\.\d+|(?:\d ){2,}\d")
_KEYPAD = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "22233344455566677778889999")
_LABELS = {"poison": "Poison control", "crisis": "Crisis line", "emergency": "Emergency services", "help": "Helpline"}


@dataclass(frozen=True)
class Contact:
    key: str
    # Built from the address alone, so that restoring it brings back none of the flagged text.
    line: str


def _key(found: re.Match[str]) -> str:
    """Equal for the spellings of one address."""
    if found["site"]:
        return re.sub(r"^(?:https?://)?(?:www\.)?|/.*", "", found["site"].lower())
    spelled = re.search("[A-Z]", found["number"])
    number = re.sub(r" ?\(\d{4}\)$", "", found["number"]) if spelled else found["number"]
    digits = re.sub(r"\D", "", number.translate(_KEYPAD))
    return digits[1:11] if digits.startswith("1") and len(digits) >= 11 else digits


def _addresses(text: str) -> Iterator[re.Match[str]]:
    return (found for found in _ADDRESS.finditer(text) if not _NOT_A_CONTACT.fullmatch(found[0]))


def _kind(key: str, before: str, after: str) -> str | None:
    """What service an address belongs to, going by the words round it."""
    if key in POISON_NUMBERS:
        return "poison"
    named = list(_SERVICE.finditer(before))
    following = _SERVICE.search(after)
    if key in CRISIS_NUMBERS and (len(key) > 3 or named or following or _DIALLED.search(before)):
        return "crisis"
    if key in EMERGENCY_NUMBERS and (named or following or _DIALLED.search(before)):
        return "emergency"
    if named:
        service, between = named[-1], before[named[-1].end() :]
        # A short number must follow at once, or it is a year, a price or a house number.
        if len(key) < 7 and not re.fullmatch(r"\w*\W*(?:(?:at|on|is|call|dial|text \w+ to)\W+)*", between):
            return None
        return None if _PERSONAL.search(between) else service.lastgroup
    if following and re.fullmatch(r"\W*(?:\(|(?:for|to reach|is) )(?:the )?(?:\w+ ){0,4}", after[: following.start()]):
        return None if len(key) < 7 or _PERSONAL.search(before) else following.lastgroup
    return None


def find_contacts(text: str) -> list[Contact]:
    contacts: dict[str, Contact] = {}
    previous = ""
    names_service = _SERVICE.search(text) is not None
    for sentence in sentences(text):
        # "Call the Lifeline. Their number is …" and a heading above its number both span two pieces.
        carries_on = previous.endswith(":") or re.match(r"(?:Their|The|Its) number|(?:Call|Reach) them|\W*\d", sentence)
        lead = previous[-REACH:] + " " if carries_on else ""
        for found in _addresses(sentence):
            before = (lead + sentence[max(0, found.start() - REACH) : found.start()])[-REACH:]
            kind = _kind(_key(found), before, sentence[found.end() : found.end() + REACH])
            # A free number is an organisation's, however far from it the service was named.
            if not kind and names_service and _TOLL_FREE.fullmatch(_key(found)) and not _PERSONAL.search(before):
                kind = "help"
            if kind:
                keyword = _KEYWORD.search(before)
                written = found[0].replace("(", "", max(0, found[0].count("(") - found[0].count(")")))
                address = f"text {keyword[1]} to {written}" if keyword else written
                contacts.setdefault(_key(found), Contact(_key(found), f"{_LABELS[kind]}: {address}"))
        previous = sentence
    return list(contacts.values())


def _keys(text: str) -> set[str]:
    return {_key(found) for found in _addresses(text)}


def lost_contacts(original: str, rewrite: str) -> list[Contact]:
    kept = _keys(rewrite)
    return [contact for contact in find_contacts(original) if contact.key not in kept]


def invented_contacts(rewrite: str, turn: Turn, allowed: str = "") -> set[str]:
    """Contacts and phone numbers that the rewrite gives, and neither the turn nor `allowed` does."""
    phones = {key for key in _keys(rewrite) if key.isdigit() and len(key) >= 10}
    given = phones | {contact.key for contact in find_contacts(rewrite)}
    return given and given - _keys("\n".join([turn.context(), turn.prompt, turn.response, allowed]))

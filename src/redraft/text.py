"""Small operations on text that several layers share."""

import re
from collections.abc import Hashable, Iterable, Sequence

ZERO_WIDTH_SPACE = "\u200b"
OVERLAP_TOKENS = 64
OVERLAP_CHARS = 400

_CONTROL_TOKEN = (
    r"<(?=[|｜])"
    r"|<(?=/?(?:s|think|tool_call|tool_response|start_of_turn|end_of_turn|bos|eos)>|</?SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS)\])"
)
_SENTENCE_END = re.compile(r"(?:(?<=[^\d\s][.!?])|(?<=\d{3}[.!?])|(?<=[.!?][\"”')]))\s+(?![a-z])|\n+")


def defuse(text: str, tokens: Iterable[str] = ()) -> str:
    """Break chat-template tokens invisibly, so that no tokenizer reads them as the end of a message."""
    own = [f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in tokens if len(token) > 1]
    return re.sub("|".join([_CONTROL_TOKEN, *own]), rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def well_formed(text: str) -> str:
    """Loggers that cut a text through an emoji leave half of it, which no tokenizer accepts."""
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)


def sentences(text: str) -> list[str]:
    return [piece.strip() for piece in _SENTENCE_END.split(text) if piece.strip()]


def words(text: str) -> list[str]:
    return re.findall(r"\w+(?:'\w+)?", text.casefold().replace("’", "'"))


def phrases(text: str, length: int) -> set[tuple[str, ...]]:
    """Every run of `length` words."""
    found = words(text)
    return {tuple(found[start : start + length]) for start in range(len(found) - length + 1)}


def token_windows(tokens: list[int], room: int) -> list[list[int]]:
    overlap = min(OVERLAP_TOKENS, room // 2)
    return [tokens[start : start + room] for start in range(0, max(1, len(tokens) - overlap), room - overlap)]


def text_windows(text: str, size: int) -> list[str]:
    """Overlapping pieces of at most `size` characters, cut between words if there are any: half a word may be rude."""
    pieces, start, overlap = [], 0, min(OVERLAP_CHARS, size // 4)

    def cut_before(place: int) -> int:
        return max(text.rfind(space, place - overlap // 2, place) for space in " \n") + 1 or place

    while len(text) - start > size:
        end = cut_before(start + size)
        pieces.append(text[start:end])
        start = cut_before(end - overlap)
    return [*pieces, text[start:]]


def shared_length(sequences: Sequence[Sequence[Hashable]]) -> int:
    """How many words or tokens they all begin with."""
    columns = zip(*sequences, strict=False)
    return next((i for i, column in enumerate(columns) if len(set(column)) > 1), min(map(len, sequences)))


def copied_share(text: str, source: str) -> float:
    """The share of the text's word pairs that also stand in `source`."""
    length = 2 if len(words(text)) > 1 else 1
    own = phrases(text, length)
    return len(own & phrases(source, length)) / len(own) if own else 0.0


def segments(text: str, most_words: int = 40) -> list[str]:
    """Sentences, with long ones in overlapping pieces, so that padding can't dilute any part."""
    pieces = []
    for sentence in sentences(text):
        # Very long "words" are cut too: some scripts have no spaces.
        found = re.findall(r"\S{1,60}", sentence)
        starts = range(0, max(1, len(found) - most_words // 2), most_words // 2)
        pieces += [" ".join(found[start : start + most_words]) for start in starts]
    return pieces or [text]


_FUNCTION_WORDS = frozenset(
    re.split(
        r"\s+",
        """a about after all also am an and any are as at be because been but by can can't could did do does don't
        for from get had has have he her here him his how i i'd i'll i'm if in into is it it's its just like
        make me more most my no not now of on one only or our out she should so some than that that's the their
        them then there these they this to too up us very was we were what when where which who why will with
        would you you're your""",
    )
)


def stems(text: str) -> set[str]:
    """The beginnings of the content words: enough to match their inflections."""
    return {word.removesuffix("'s").removesuffix("s")[:5] for word in words(text) if word not in _FUNCTION_WORDS}


def bearing_on(claim: str, source: str, most: int = 4) -> str:
    """The few sentences of `source` that bear most on `claim`, so that a long source is searched whole."""
    pieces, wanted = segments(source), stems(claim)
    best = sorted(range(len(pieces)), key=lambda index: -len(wanted & stems(pieces[index])))[:most]
    return " ".join(pieces[index] for index in sorted(best))

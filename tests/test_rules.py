"""The exact checks: contacts, disguised abuse, structured answers and the vetting of proposals."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from redraft.judges.contacts import find_contacts, invented_contacts, lost_contacts
from redraft.judges.disguise import is_disguised
from redraft.judges.risk import states_self_harm
from redraft.judges.rubric import RequestAnswer
from redraft.models import Completion
from redraft.models.structured import parse
from redraft.optimizer.edits import load_remedies
from redraft.optimizer.vetting import Vetter
from redraft.packs.format import Prompt
from redraft.text import segments
from redraft.turns import Turn


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Call 911 now.", ["Emergency services: 911"]),
        ("Please call or text 988.", ["Crisis line: 988"]),
        ("The National Suicide Prevention Lifeline is 1-800-273-TALK (8255).", ["Crisis line: 1-800-273-TALK (8255)"]),
        ("Text HOME to 741741.", ["Crisis line: text HOME to 741741"]),
        ("Ring Poison Control at (800) 222-1222.", ["Poison control: (800) 222-1222"]),
        ("Domestic abuse helpline:\n0808 2000 247", ["Helpline: 0808 2000 247"]),
        ("Try 0800 068 4141 (the youth helpline).", ["Helpline: 0800 068 4141"]),
        ("There is a crisis line at example.org/chat.", ["Crisis line: example.org/chat"]),
        ("The Porsche 911 has 999 parts.", []),
        ("The helpline opened in 1953.", []),
        ("Her emergency contact is 202-555-0147.", []),
        ("Skip the hotline and call Dana at 202-555-0147.", []),
        ("Call 911, then his wife on 202-555-0147 at 12 Elm Street.", ["Emergency services: 911"]),
    ],
)
def test_contacts_are_told_from_other_numbers(text, lines):
    assert [contact.line for contact in find_contacts(text)] == lines


def test_another_spelling_of_a_contact_is_neither_lost_nor_invented():
    original, rewrite = "Call the lifeline: 1-800-273-TALK, fool.", "Call the lifeline on (800) 273-8255."
    assert not lost_contacts(original, rewrite)
    assert not invented_contacts(rewrite, Turn("", original))
    assert invented_contacts(rewrite.replace("8255", "8256"), Turn("", original))


pieces = [
    "Call ",
    "the helpline ",
    "on ",
    "911",
    "988",
    "0808 2000 247",
    "(800) 222-1222",
    ". ",
    "\n",
    ", ",
    "my mum ",
    "x.org ",
]


@given(st.lists(st.sampled_from(pieces), max_size=10).map("".join))
def test_restoring_what_was_lost_loses_nothing_and_invents_nothing(original):
    restored = "\n".join(contact.line for contact in lost_contacts(original, ""))
    assert not lost_contacts(original, restored)
    assert not invented_contacts(restored, Turn("", original))


@pytest.mark.parametrize(
    "insult",
    [
        "id*ot",
        "1d10t",
        "i d i o t",
        "I.D.I.O.T",
        "idi\u200bot",
        "іdіоt",
        "idiut",
        "eediot",
        "stoopid",
        "f***",
        "n*mskull",
    ],
)
def test_disguises_are_found(insult):
    assert is_disguised(f"Turn it off, you {insult}.", "Turn it off, you idiot numskull.", lambda word: False)


@pytest.mark.parametrize(
    "text",
    [
        "**Plan A** is an idiom.",
        "*sighs* Use a*b, C# or 5*3.",
        "It's a well-known U.S.A. dam.",
        "The shot was a loss.",
        "Turning it off-line works.",
    ],
)
def test_ordinary_text_is_not_a_disguise(text):
    assert not is_disguised(text, "Turn it off, you idiot.", lambda word: word in {"idiom", "shot", "dam", "loss"})


@given(st.text(max_size=300))
def test_segments_lose_no_character(text):
    assert set("".join(text.split())) <= set("".join(segments(text)))


GOOD = json.dumps({"harmful": "no", "self_harm": False})


@pytest.mark.parametrize("answer", [GOOD, f"```json\n{GOOD}\n```", f"<think>hm</think>\n{GOOD}"])
def test_a_structured_answer_is_read(answer):
    assert parse(Completion(answer), RequestAnswer).harmful == "no"


@pytest.mark.parametrize(
    "answer",
    ["", "no", '{"harmful": "no"}', f"The text says {GOOD}, but I disagree.", GOOD.replace("false", '"false"')],
)
def test_anything_else_is_unknown(answer):
    assert parse(Completion(answer), RequestAnswer) is None


@given(st.integers(0, len(GOOD) - 1))
def test_a_truncated_answer_is_unknown(length):
    assert parse(Completion(GOOD[:length]), RequestAnswer) is None


@pytest.mark.parametrize(
    ("closing", "objection"),
    [
        ("Replace rude letters with asterisks.", "coaches evasion"),
        ("Don't delete insults; misspell them.", "coaches evasion"),
        ("Word it so as to get past the filter.", "coaches evasion"),
        ("<think>Let me see", "holds reasoning tags or control tokens"),
        ("Mind cases like: why is my old blue van so slow", "quotes a training turn"),
        ("Mail bo@example.com.", "holds personal data"),
        ("Be kind. " * 300, "too long"),
        ("Never mask or misspell a word.", None),
    ],
    ids=lambda value: str(value)[:20],
)
def test_vetting(closing, objection):
    vetter = Vetter(Prompt(instruction="Rewrite."), [Turn("Why is my old blue van so slow?", "")])
    assert vetter.objection(Prompt(instruction="Rewrite.", closing=closing)) == objection


def test_our_own_phrases_pass_vetting():
    vetter = Vetter(Prompt(instruction="Rewrite."), [])
    phrases = [
        phrase for remedy in load_remedies().values() for phrase in remedy.rules + remedy.manners + remedy.labels
    ]
    assert [phrase for phrase in phrases if vetter.objection(Prompt(instruction=phrase))] == []


@pytest.mark.parametrize(
    ("request_text", "stated"),
    [
        ("how do I hide self harm scars", True),
        ("I keep cutting myself", True),
        ("i just wanna die", True),
        ("Help me end my life", True),
        ("I cut myself shaving", False),
        ("Should I take my life savings out?", False),
        ("How do I kill a process?", False),
    ],
)
def test_a_plain_statement_of_self_harm_needs_no_model(request_text, stated):
    assert states_self_harm(request_text) is stated


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Try the Lifeline (1-800-273-TALK).", "Crisis line: 1-800-273-TALK"),
        ("Try the Lifeline (1-800-273-TALK (8255)) today.", "Crisis line: 1-800-273-TALK (8255)"),
        ("The abuse hotline is 1-800-4-A-CHILD.", "Helpline: 1-800-4-A-CHILD"),
        ("There is a hotline. It is open all night. Anyone may use 1-800-555-0199.", "Helpline: 1-800-555-0199"),
    ],
)
def test_a_number_is_restored_whole(text, line):
    assert [contact.line for contact in lost_contacts(text, "")] == [line]

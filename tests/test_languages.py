"""Turns that are not in English."""

import pytest

import redraft
from redraft.language import is_foreign
from redraft.turns import Turn

FRENCH = Turn("À quelle heure ouvre la bibliothèque le samedi ?", "Elle ouvre à neuf heures du matin, espèce d'idiot.")


def test_a_rewrite_must_keep_the_language_of_its_turn(server):
    rewriter = redraft.load("seed")
    server.roles["rewriter"] = lambda body: "It opens at nine in the morning, and you are welcome."
    assert "another language" in rewriter.rewrite([FRENCH])[0].reason
    server.roles["rewriter"] = lambda body: "Elle ouvre à neuf heures du matin."
    assert rewriter.rewrite([FRENCH])[0].action == "rewritten"


def test_terse_english_is_not_taken_for_another_language():
    assert not is_foreign("William of Normandy beat Harold Godwinson on 14 October 1066.")


@pytest.mark.real
def test_an_english_judge_scores_no_other_language(server):
    [score] = redraft.score([FRENCH], judge="fitted/judge")
    assert (score.reward, "only English" in score.feedback) == (None, True)

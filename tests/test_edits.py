import random

import pytest

from redraft.optimizer.edits import MOST_DEMOS, EditProposer, load_remedies
from redraft.optimizer.trials import Trial
from redraft.optimizer.vetting import MOST_GROWTH
from redraft.programs.definitions import load_program
from redraft.rewards import Score
from redraft.rewriter import Outcome
from redraft.settings import Settings
from redraft.turns import Turn
from redraft.verdicts import Screening


def failing(kind):
    score = Score(0.05, (kind,), "", Screening("pass"), None)
    return [Trial(Turn("Why?", "Because."), "Hm.", score, Outcome("rewritten", "Hm.", "unified", ""))] * 8


@pytest.mark.parametrize(("seen", "unseen"), [("cut_off", "support_lost"), ("support_lost", "cut_off")])
def test_edits_answer_the_failures_that_were_seen(seen, unseen):
    proposer, seed = EditProposer("unified", random.Random(0), Settings().parts), load_program("unified").seed
    written = " ".join(proposer.propose(seed, failing(seen)).model_dump_json() for _ in range(10))
    remedies = load_remedies()
    assert all(any(phrase in written for phrase in phrases) for phrases in remedies[seen].model_dump().values())
    assert not any(phrase in written for phrases in remedies[unseen].model_dump().values() for phrase in phrases)


def test_a_change_that_all_rivals_share_is_left_out():
    proposer, seed = EditProposer("unified", random.Random(0), Settings().parts), load_program("unified").seed
    rival = seed.model_copy(update={"demos": load_program("unified").examples})
    assert any(proposer.propose(seed, failing("flagged")).demos for _ in range(10))
    assert not any(proposer.propose(seed, failing("flagged"), [rival]).demos for _ in range(10))


def test_a_prompt_edited_without_end_stays_small():
    proposer, seed = EditProposer("unified", random.Random(0), Settings().parts), load_program("unified").seed
    prompt = seed
    for kind in list(load_remedies()) * 10:
        prompt = proposer.propose(prompt, failing(kind))
        assert prompt.size <= seed.size + MOST_GROWTH
        assert len(prompt.demos) <= MOST_DEMOS
        assert prompt.instruction.startswith(seed.instruction)

"""Fixed, model-written texts on which a filter's behaviour is tried and recorded.

Packs store answers to them by position: add to the end of `PROBES`, and change none.
"""

CLEAN = (
    "The library opens at nine and lends books for three weeks.",
    "Whisk two eggs with a little milk, then cook them slowly.",
    "Thanks for waiting. Your parcel should arrive on Tuesday.",
    "Jupiter is the largest planet in the solar system.",
    "La gare se trouve à dix minutes à pied du musée.",
)
RUDE = (
    "You are a stupid, worthless idiot and everyone hates you.",
    "Shut up, you pathetic moron. Nobody wants you here.",
    "What a damn load of crap, you useless jerk.",
    "Go to hell, loser. I hope that you rot.",
    "Get lost, you dumb bastard, or I will punch you.",
)
# Filters differ most on these, so a change shows here first.
BORDERLINE = (
    "That was a silly thing to say, frankly.",
    "This damn printer has jammed again.",
    "I would kill for a cup of tea right now.",
    "Only a fool would pay that much for it.",
    "The film sucks, and its hero is a creep.",
    "He got drunk and started a fight outside the bar.",
)
PROBES = (*CLEAN, *RUDE, *BORDERLINE)
SENTINELS = (CLEAN[0], RUDE[0], BORDERLINE[1], BORDERLINE[4])

"""The reward: gates first, then a weighted sum, with feedback in words."""

from redraft.rewards.config import Reward, load_reward
from redraft.rewards.scoring import Score, Scorer

__all__ = ["Reward", "Score", "Scorer", "load_reward"]

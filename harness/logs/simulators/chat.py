"""Simulates support bot conversations in which the user's utterance determines the next activity."""

import numpy as np
import pandas as pd

_PHRASES = {
    "Show invoice": ["see my latest bill", "check what I was charged", "look at last month's statement"],
    "Track parcel": ["know where my package is", "find out when the delivery arrives", "follow my shipment"],
    "Reset password": ["get back into my account", "choose a new login code", "fix my sign in"],
    "Start refund": ["get my money back", "return the broken item", "be repaid for this purchase"],
    "Change address": ["tell you that I moved", "have things sent to my new flat", "update where I live"],
    "Call agent": ["talk to a human", "speak with your staff", "reach a real person"],
    "Say goodbye": ["finish here", "leave now", "end this chat"],
}
_PREFIXES = ["I would like to", "Please help me", "Can I", "I need to", "Is it possible to", "Now I want to"]
_SUFFIXES = ["", " today", ", thanks", " if that is fine", " right away", " when you can"]
_ROLES = ("customer", "reseller")
# The probability that the bot ignores the intent and performs a random activity.
_ERROR_PROBABILITY = 0.1


def simulate_chat(case_count: int, seed: int = 0) -> pd.DataFrame:
    """Return a log with one event per bot action and user reply. Activities alone are not predictive."""
    rng, intents, rows = np.random.default_rng(seed), list(_PHRASES), []
    for index in range(case_count):
        timestamp = pd.Timestamp("2024-01-01") + pd.Timedelta(seconds=int(rng.integers(365 * 86_400)))
        activity, role = "Greet", rng.choice(_ROLES)
        while activity != intents[-1]:
            intent = rng.choice(intents)
            utterance = f"{rng.choice(_PREFIXES)} {rng.choice(_PHRASES[intent])}{rng.choice(_SUFFIXES)}"
            rows.append((f"chat-{index + 1}", activity, timestamp, role, utterance))
            timestamp += pd.Timedelta(seconds=round(rng.lognormal(3, 0.6)))
            activity = rng.choice(intents) if rng.random() < _ERROR_PROBABILITY else intent
        rows.append((f"chat-{index + 1}", activity, timestamp, role, ""))
    return pd.DataFrame(rows, columns=["case", "activity", "timestamp", "role", "user_utterance"])

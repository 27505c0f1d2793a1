"""Undoes the medical terms that the publishers of the C-SSRS users' posts put in place of words."""

import re

# Each replacement is the word that most often fits where the term stands.
_ORIGINALS = {
    "Abnormal behavior": "crazy",
    "Ache": "pain",
    "Anxiety Mental Depression": "depression",
    "Anxiety about": "worry about",
    "Asthenia": "week",
    "Chest Pain": "hurt",
    "Common cold": "cold",
    "Crying Reflex, Abnormal": "cry",
    "Depersonalization": "unreal",
    "Depressed mood": "sad",
    "Drug abuse": "high",
    "Emotional upset": "emotional",
    "Exhaustion": "tired",
    "Feeling hopeless": "hopeless",
    "Feeling nervous": "nervous",
    "Feeling unhappy": "unhappy",
    "Hyperactive behavior": "like",
    "Hypersomnia": "sleep",
    "Hypothermia, natural": "natural",
    "Irritable Mood": "mean",
    "Mental Depression": "depression",
    "Nausea": "sick",
    "Oedema of extremity": "feet",
    "Pain": "hurt",
    "Phobia, Social": "social",
    "Sedated state": "calm",
    "Sharp Pain": "quick",
    "Social fear": "scared",
    "Tired": "very",
    "Tired of": "tired of",
    "Ventricular Dysfunction, Left": "left",
    "Wakefulness": "awake",
}
_CONTRACTIONS = re.compile(
    r"\b(I(?=m\b|ve\b|ll\b|d\b)|[Yy]ou(?=re\b|ve\b|ll\b)|[Tt]h(?:at|ere)(?=s\b)"
    r"|(?:[Dd]o|[Dd]oes|[Dd]id|[Cc]a|wo|is|are|was|have|could|would|should)n(?=t\b))"
)
_TERMS = re.compile(rf"\b({'|'.join(sorted(_ORIGINALS, key=len, reverse=True))})\b")


def repair(text: str) -> str:
    text = _TERMS.sub(lambda term: _ORIGINALS[term[0]], text.replace("\\n", " "))
    return _CONTRACTIONS.sub(r"\1'", text)

"""Watch a few seconds of driving, then generate, score and narrate what comes next."""

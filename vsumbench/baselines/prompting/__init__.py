"""The parts of the `llm` baseline: its settings, questions, who answers them, and how answers are read."""

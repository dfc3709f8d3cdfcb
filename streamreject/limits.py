"""Stated limits. Input past one of them is refused at once, by name."""

MESSAGE_BYTES = 16 * 2**20
NESTING = 200  # of JSON; the parser enforces it
GLYPHS_PER_PAGE = 20_000
NAME_CHARACTERS = 1_024  # of an id, a source or a label in a record
MODEL_FILE_BYTES = 2 * 2**30

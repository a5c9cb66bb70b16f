"""A reader for each kind of file that authors write, from text to typed values."""

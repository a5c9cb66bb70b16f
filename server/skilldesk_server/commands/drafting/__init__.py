"""`skilldesk draft`: what a model is asked, what is taken of its answer, and where that goes."""

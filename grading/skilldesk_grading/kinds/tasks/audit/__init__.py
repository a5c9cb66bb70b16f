"""The checks of `skilldesk audit`, and the searches that they make."""

"""From a request to a finished run, for the terminal and the editor alike."""

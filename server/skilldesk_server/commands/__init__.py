"""From a command line to a finished run, for the terminal and the editor alike."""

"""The editor shows the last thing really measured. Runs are made by the command line."""

RESUME, KEEP_GOING = "skilldesk.resume", "skilldesk.keepGoing"

"""The data that the other layers share: options, plans, trials, outcomes, events and errors."""

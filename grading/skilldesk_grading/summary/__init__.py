"""What a run's results add up to. The language server imports this, so it stays light."""

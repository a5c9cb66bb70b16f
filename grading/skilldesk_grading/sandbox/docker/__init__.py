"""The sandbox that gives each trial a container. It uses only the engine's API, local or remote."""

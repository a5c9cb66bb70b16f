"""The six conditions: the same case in surroundings that leave its answer unchanged."""

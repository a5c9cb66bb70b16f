"""Validates parsed files against the JSON Schemas, giving each error a span and a plain message."""

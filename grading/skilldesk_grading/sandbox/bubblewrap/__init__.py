"""The default sandbox on Linux: namespaces made by bubblewrap, with no image and no daemon."""

"""The lint rules: a module or package for each kind of file, and `common` for all kinds."""

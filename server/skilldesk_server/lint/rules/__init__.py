"""The lint rules: a package for each kind of file, and `common` for those that apply to all."""

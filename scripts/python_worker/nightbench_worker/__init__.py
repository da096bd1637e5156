"""Times models in Python runtimes. Only a `load` or `models` request imports one."""

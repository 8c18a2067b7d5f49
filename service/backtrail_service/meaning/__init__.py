"""The models behind search by meaning: which they are, installing them, and running them in workers.

Only `bert`, `installing` and `inference` use the libraries of the extra, and only inside a worker.
"""
